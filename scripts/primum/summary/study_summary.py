"""A study's result: its policy, its summary and its evidence, from the certificates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from primum.certify.certificate import Candidate, Certificate
from primum.certify.delivery import delivers, policy_of, rules_of
from primum.certify.personalisation import Personalisation, at_random, personalisation
from primum.certify.walk import fixed_chances
from primum.data.cohort import Cohort
from primum.estimate.arms import Options
from primum.estimate.noise import follows
from primum.estimate.overlap import Overlap
from primum.estimate.quantities import SHARE
from primum.estimate.scores import Chances, Scorer
from primum.policies.policy import Policy
from primum.policies.tree import Tree
from primum.search.prices import PricedPlan, plan_for
from primum.search.training import Training
from primum.study.settings import Study
from primum.summary.entries import Entry, control_entry, effect_entries, fixed_names, heading, policy_entry, share_of
from primum.summary.evidence import Evidence, Result
from primum.summary.limits import limit_entries
from primum.summary.message import message_of
from primum.summary.regimes import regime_keys
from primum.summary.sequences import sequence_keys
from primum.summary.trees import described


@dataclass(frozen=True, kw_only=True)
class Findings:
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
        study, chosen = self.study, self.rule.chosen
        candidate = policy_of(chosen, self.cohort, study, self.overlaps, self.options)
        policy = replace(candidate, withheld=not delivers(self.rule, study))
        if self.smooth is not None and self.smooth.chosen is not None:
            smooth = rules_of(self.smooth.chosen, study)[0][0]
            candidate = replace(candidate, smooth=smooth)
            policy = replace(policy, smooth=smooth if delivers(self.smooth, study) else None)
        chances = self.chances(chosen)
        judges, tested, _ = self.held_out(chosen, self.scorer.control)
        evidence = Evidence(
            candidate=candidate,
            stages=self.scorer.stages,
            endpoints=tuple(quantity.endpoint for quantity in self.scorer.quantities[: len(study.endpoints)]),
            recommended=tuple(chance[0].argmax(axis=0) for chance in chances),
            supported=self.options[-1].supported,
            followed=follows(judges.stages, tested)[0] * (judges.sampling.weight > 0),
        )
        return Result(self.summary(candidate, chances, repeats), policy, evidence)

    def summary(self, candidate: Policy, chances: Chances, repeats: int) -> dict[str, Any]:
        study, chosen = self.study, self.rule.chosen
        plan = plan_for(self.training)
        entry, arms = self.entry(self.rule, chances), self.arm_entries()
        policies = self.learned_entries(self.rule, entry, "recommended", "candidate")
        random, compared = self.against_random(plan)
        policies["random"] = policy_entry(compared.random, random, self.scorer, study)
        if chosen is not None and chosen.arm and entry is not None:  # one policy has one set of estimates
            policies["random"] = arms[fixed_names(study)[chosen.arm - 1]] = entry
        summary: dict[str, Any] = heading(
            self.cohort, study, self.rule.verdict, message_of(self.rule, entry, compared.shown, study)
        ) | {
            "unsupported_rows": int((~self.options[-1].supported).sum()),
            "fixed_arm": fixed_names(study)[chosen.arm - 1] if chosen is not None and chosen.arm else None,
            "too_thin": self.rule.too_thin,
            "policies": policies | self.comparators(arms),
            "arms": arms,
            "personalisation": effect_entries(compared.difference, study) | {"shown": compared.shown},
            "limits": limit_entries(self.rule, self.training, plan, study),
            "path": self.path_entries(entry),
        }
        if self.smooth is not None:
            smooth = self.entry(self.smooth, self.chances(self.smooth.chosen))
            summary["policies"] |= self.learned_entries(self.smooth, smooth, "smooth", "smooth_candidate")
            summary |= {"smooth_verdict": self.smooth.verdict, "repeats": repeats, "targeting": study.targeting}
            summary["grid"] = grid_entries({"recommended": self.flexible, "smooth": self.smooth})
        return summary | self.design_keys(candidate, chances)

    def design_keys(self, candidate: Policy, chances: Chances) -> dict[str, Any]:
        cohort, study, keys = self.cohort, self.study, dict[str, Any]()
        shown = self.rule.chosen or self.rule.path[-1]  # where nothing passed, the rule that ignores the limits
        judge, held_out, inflation = self.held_out(shown, self.scorer.control)
        learned = judge, held_out, float(inflation[0])
        if len(study.stages) > 1:
            rules = candidate if self.rule.chosen else policy_of(shown, cohort, study, self.overlaps, self.options)
            keys |= sequence_keys(cohort, study, self.scorer, rules, learned, delivers(self.rule, study))
        elif study.regimes:
            keys |= regime_keys(cohort, study, self.scorer, learned)
        if self.rule.chosen is not None and isinstance(basis := candidate.stages[0].rule.basis, Tree):
            keys["tree"] = described(basis, cohort)
        if self.rule.chosen is not None and any(decision.probability is None for decision in cohort.decisions):
            from primum.estimate.sensitivity import sensitivity

            keys["sensitivity"] = sensitivity(cohort, study, *learned)
        return keys

    def chances(self, candidate: Candidate | None) -> Chances:
        """Of the policy as it would be delivered."""
        pairs = zip(rules_of(candidate, self.study)[0], self.scorer.stages, strict=True)
        return [rule.chances(stage.history, stage.open)[None] for rule, stage in pairs]

    def held_out(self, candidate: Candidate | None, against: Chances) -> tuple[Scorer, Chances, Any]:
        """The policies that were tested in its place, who tested them, and the allowance for folds."""
        if candidate is None or candidate.refit is None:
            return self.scorer, self.chances(candidate), np.ones(1)
        candidates, level = candidate.refit.candidates, np.array([candidate.level])
        chances = candidates.held_out(level)
        return candidates.scorer, chances, candidates.inflation(level, chances, against)

    def against_random(self, plan: PricedPlan) -> tuple[Chances, Personalisation]:
        scorer, chances, _ = self.held_out(self.rule.chosen, self.scorer.control)
        random = at_random(scorer, chances) if self.rule.chosen and self.rule.chosen.refit else chances
        inflation = self.held_out(self.rule.chosen, random)[2]
        prices = plan.prices[: len(self.study.caps)]
        return random, personalisation(scorer, chances, random, inflation, prices, self.study.confidence)

    def entry(self, certificate: Certificate, chances: Chances) -> Entry | None:
        if (chosen := certificate.chosen) is None:
            return None
        entry = policy_entry(chosen.effects, chances, self.scorer, self.study, certificate.gain_lower)
        if len(self.study.stages) == 1:
            entry |= {"beta": 0.0, "lambda": 0.0}
        if chosen.refit is not None and "multiplier" in (cells := chosen.refit.path.cells or ({},))[0]:
            path = chosen.refit.path
            position = path.positions[path.candidates_at(np.array([chosen.level]))[0]]
            multiplier = np.interp(position, np.arange(len(cells)), [cell["multiplier"] for cell in cells])
            entry |= {"beta": path.knots[0][0].beta or 0.0, "lambda": float(multiplier)}
        return entry

    def learned_entries(
        self, certificate: Certificate, entry: Entry | None, name: str, withheld: str
    ) -> dict[str, Any]:
        """The policy as delivered under `name`, and a rule that is not delivered under `withheld`."""
        if delivers(certificate, self.study):
            return {name: entry}
        return {name: control_entry(self.scorer, self.study)} | ({withheld: entry} if entry else {})

    def arm_entries(self) -> dict[str, Entry]:
        chances = fixed_chances(self.scorer)
        return {
            name: policy_entry(fixed.effects, [stage[[fixed.arm - 1]] for stage in chances], self.scorer, self.study)
            for name, fixed in zip(fixed_names(self.study), self.rule.fixed, strict=True)
        }

    def comparators(self, arms: Mapping[str, Entry]) -> dict[str, Entry]:
        by_arm = [None, *arms.values()]
        boldest, nothing = self.flexible.path[-1], control_entry(self.scorer, self.study)
        unconstrained = policy_entry(boldest.effects, self.chances(boldest), self.scorer, self.study)
        entries = {"unconstrained": by_arm[boldest.arm] or unconstrained, "treat_none": nothing}
        if len(arms) == 1:
            entries["treat_all"] = next(iter(arms.values()))
        if self.flexible is not self.rule:
            chosen = self.flexible.chosen
            entries["flexible"] = (
                (chosen and by_arm[chosen.arm]) or self.entry(self.flexible, self.chances(chosen)) or nothing
            )
        return entries

    def path_entries(self, chosen_entry: Entry | None) -> list[Entry]:
        """From safest to boldest, with the chosen policy among them. Empty with no limit."""
        chosen, entries = self.rule.chosen, {}
        fixed = [chosen] if chosen is not None and chosen.arm else []
        for candidate in (*self.rule.path, *fixed) if self.study.limits else ():
            is_chosen = chosen is not None and (candidate is chosen or candidate.arm == chosen.arm > 0)
            entry = effect_entries(candidate.effects, self.study)
            entry["treated_share"] = share_of(candidate.effects[SHARE].estimate[0])
            if is_chosen and chosen_entry is not None:
                entry = {key: chosen_entry[key] for key in entry}
            if entry["treated_share"] > 0:
                entries[candidate.arm or id(candidate)] = entry | {
                    "passed": candidate.passed or is_chosen,
                    "chosen": is_chosen,
                }
        return list(entries.values())


def grid_entries(certificates: Mapping[str, Certificate]) -> list[dict[str, Any]]:
    """The refit's cells. A path's first knot only repeats its second."""
    return [
        {"policy": name, "beta": path.knots[0][0].beta or 0.0, **cell}
        for name, certificate in certificates.items()
        for path in certificate.refits
        for cell in path.cells[1:]
    ]
