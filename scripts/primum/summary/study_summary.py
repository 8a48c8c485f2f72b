"""A study's result: its policy, its summary and its evidence, from the certificates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from primum.certify.certificate import Certificate
from primum.certify.delivery import delivers, policy_of, rules_of
from primum.certify.finalists import Candidate
from primum.certify.personalisation import at_random, personalisation
from primum.certify.walk import fixed_chances
from primum.data.cohort import Cohort
from primum.estimate.arms import Options
from primum.estimate.noise import follows
from primum.estimate.overlap import Overlap
from primum.estimate.scores import Chances, Scorer
from primum.policies.policy import Policy
from primum.policies.tree import Tree
from primum.search.prices import PricedPlan, plan_for
from primum.search.training import Training
from primum.study.settings import Study
from primum.summary.entries import Entry, control_entry, effect_entries, fixed_names, heading, policy_entry
from primum.summary.evidence import Evidence, Result
from primum.summary.limits import limit_entries
from primum.summary.message import message_of
from primum.summary.path_entries import grid_entries, path_entries, tuning_of
from primum.summary.regimes import HeldOut, regime_keys
from primum.summary.sequences import sequence_keys
from primum.summary.trees import described


@dataclass(frozen=True, kw_only=True)
class Findings:
    """All that the steps found. `result` is the way in."""

    cohort: Cohort
    study: Study
    overlaps: Sequence[Overlap]
    options: Sequence[Options]
    scorer: Scorer  # cross-fitted
    training: Training  # the refit's
    rule: Certificate
    flexible: Certificate  # the same, but for `rule: tree`
    smooth: Certificate | None

    def result(self, repeats: int) -> Result:
        candidate, policy = self.policies()
        return Result(self.summary(candidate, repeats), policy, self.evidence(candidate))

    @cached_property
    def tested(self) -> HeldOut:
        """What stands in for the chosen rule in every estimate."""
        return self.held_out(self.rule.chosen)

    @cached_property
    def chosen_chances(self) -> Chances:
        return self.chances(self.rule.chosen)

    def policies(self) -> tuple[Policy, Policy]:
        """The policy with the chosen rules in force, and the one delivered, which may withhold them."""
        candidate = self.policy_of(self.rule.chosen)
        policy = replace(candidate, withheld=not delivers(self.rule, self.study))
        if self.smooth is None or self.smooth.chosen is None:
            return candidate, policy
        (smooth,), _ = rules_of(self.smooth.chosen, self.study)
        delivered = smooth if delivers(self.smooth, self.study) else None
        return replace(candidate, smooth=smooth), replace(policy, smooth=delivered)

    def evidence(self, candidate: Policy) -> Evidence:
        judge = self.tested.scorer
        return Evidence(
            candidate=candidate,
            stages=self.scorer.stages,
            endpoints=tuple(quantity.endpoint for quantity in self.scorer.quantities[: len(self.study.endpoints)]),
            recommended=tuple(chance[0].argmax(axis=0) for chance in self.chosen_chances),
            supported=self.options[-1].supported,
            followed=follows(judge.stages, self.tested.chances)[0] * (judge.sampling.weight > 0),
        )

    def summary(self, candidate: Policy, repeats: int) -> dict[str, Any]:
        study, chosen = self.study, self.rule.chosen
        fixed_arm = fixed_names(study)[chosen.arm - 1] if chosen is not None and chosen.arm else None
        plan = plan_for(self.training)
        random, personalised = self.against_random(plan)

        entry, arms = self.chosen_entry(self.rule, self.chosen_chances), self.arm_entries()
        if fixed_arm is not None and entry is not None:  # one policy has one set of estimates
            random = arms[fixed_arm] = entry
        policies = self.learned_entries(self.rule, entry, "recommended", "candidate") | {"random": random}
        policies |= self.comparators(arms) | self.smooth_entries()

        message = message_of(self.rule, entry, personalised["shown"], study)
        return {
            **heading(self.cohort, study, self.rule.verdict, message),
            "unsupported_rows": int((~self.options[-1].supported).sum()),
            "fixed_arm": fixed_arm,
            "too_thin": self.rule.too_thin,
            "policies": policies,
            "arms": arms,
            "personalisation": personalised,
            "limits": limit_entries(self.rule, self.training, plan, study),
            "path": path_entries(self.rule, entry, study),
            **self.smooth_keys(repeats),
            **self.design_keys(candidate),
        }

    def smooth_keys(self, repeats: int) -> dict[str, Any]:
        if self.smooth is None:
            return {}
        return {
            "smooth_verdict": self.smooth.verdict,
            "repeats": repeats,
            "targeting": self.study.targeting,
            "grid": grid_entries({"recommended": self.flexible, "smooth": self.smooth}),
        }

    def design_keys(self, candidate: Policy) -> dict[str, Any]:
        """Those that only some studies have: for sequences, the user's regimes, a tree, or estimated chances."""
        cohort, study, chosen = self.cohort, self.study, self.rule.chosen
        keys: dict[str, Any] = {}
        if len(study.stages) > 1 or study.regimes:
            unconstrained = self.rule.path[-1]  # shown where nothing passed
            learned = self.tested if chosen else self.held_out(unconstrained)
            if len(study.stages) == 1:
                keys |= regime_keys(cohort, study, self.scorer, learned)
            else:
                rules = candidate if chosen else self.policy_of(unconstrained)
                keys |= sequence_keys(cohort, study, self.scorer, rules, learned, delivers(self.rule, study))
        if chosen is not None and isinstance(basis := candidate.stages[0].rule.basis, Tree):
            keys["tree"] = described(basis, cohort)
        if chosen is not None and any(decision.probability is None for decision in cohort.decisions):
            from primum.estimate.sensitivity import sensitivity

            keys["sensitivity"] = sensitivity(cohort, study, *self.tested)
        return keys

    def policy_of(self, candidate: Candidate | None) -> Policy:
        return policy_of(candidate, self.cohort, self.study, self.overlaps, self.options)

    def chances(self, candidate: Candidate | None) -> Chances:
        """Of the policy as it would be delivered."""
        pairs = zip(rules_of(candidate, self.study)[0], self.scorer.stages, strict=True)
        return [rule.chances(stage.history, stage.open)[None] for rule, stage in pairs]

    def held_out(self, candidate: Candidate | None) -> HeldOut:
        if candidate is None or candidate.refit is None:
            return HeldOut(self.scorer, self.chances(candidate), 1.0)
        candidates, level = candidate.refit.candidates, np.array([candidate.level])
        chances = candidates.held_out(level)
        candidates.splits.release()
        return HeldOut(candidates.scorer, chances, candidates.inflation(level, chances, self.scorer.control).item())

    def against_random(self, plan: PricedPlan) -> tuple[Entry, Entry]:
        """The entry of the same arms handed out at random, and how the chosen rule compares with that."""
        study, chosen, (judge, chances, _) = self.study, self.rule.chosen, self.tested
        random, inflation = chances, np.ones(1)
        if chosen is not None and chosen.refit is not None:
            random = at_random(judge, chances)
            inflation = chosen.refit.candidates.inflation(np.array([chosen.level]), chances, random)
        compared = personalisation(judge, chances, random, inflation, plan.prices[: len(study.caps)], study.confidence)
        # With no benefit to share out, a rule is free to chase a fluke in one of many levels, which every fold sees.
        shown = compared.shown and self.rule.verdict == "certified"
        difference = effect_entries(compared.difference, study) | {"shown": shown}
        return policy_entry(compared.random, random, self.scorer, study), difference

    def chosen_entry(self, certificate: Certificate, chances: Chances) -> Entry | None:
        if (chosen := certificate.chosen) is None:
            return None
        entry = policy_entry(chosen.effects, chances, self.scorer, self.study, certificate.gain_lower)
        if len(self.study.stages) == 1:
            entry |= {"beta": 0.0, "lambda": 0.0}
        return entry | tuning_of(chosen)

    def learned_entries(
        self, certificate: Certificate, entry: Entry | None, name: str, withheld: str
    ) -> dict[str, Any]:
        """The policy as delivered under `name`, and a rule that is not delivered under `withheld`."""
        if delivers(certificate, self.study):
            return {name: entry}
        return {name: control_entry(self.scorer, self.study)} | ({withheld: entry} if entry else {})

    def smooth_entries(self) -> dict[str, Any]:
        if self.smooth is None:
            return {}
        entry = self.chosen_entry(self.smooth, self.chances(self.smooth.chosen))
        return self.learned_entries(self.smooth, entry, "smooth", "smooth_candidate")

    def arm_entries(self) -> dict[str, Entry]:
        chances = fixed_chances(self.scorer)
        return {
            name: policy_entry(fixed.effects, [stage[[fixed.arm - 1]] for stage in chances], self.scorer, self.study)
            for name, fixed in zip(fixed_names(self.study), self.rule.fixed, strict=True)
        }

    def comparators(self, arms: Mapping[str, Entry]) -> dict[str, Entry]:
        """The best rule with no limit, treating none or all and, beside a tree, the flexible rule."""
        by_arm, nothing = dict(enumerate(arms.values(), start=1)), control_entry(self.scorer, self.study)
        boldest, flexible = self.flexible.path[-1], self.flexible.chosen
        if boldest.arm:
            unconstrained = by_arm[boldest.arm]
        else:
            unconstrained = policy_entry(boldest.effects, self.chances(boldest), self.scorer, self.study)
        entries = {"unconstrained": unconstrained, "treat_none": nothing}
        if len(arms) == 1:
            entries["treat_all"] = by_arm[1]
        if self.flexible is self.rule:
            return entries
        if flexible is not None and flexible.arm:
            return entries | {"flexible": by_arm[flexible.arm]}
        return entries | {"flexible": self.chosen_entry(self.flexible, self.chances(flexible)) or nothing}
