"""From the chosen candidate to a policy that can be stored and applied."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from primum.certify.certificate import Certificate
from primum.certify.finalists import Candidate
from primum.data.cohort import Cohort
from primum.data.encoding import Encoding
from primum.estimate.arms import Options
from primum.estimate.overlap import Overlap
from primum.policies.atoms import Atoms
from primum.policies.origin import origin_of
from primum.policies.policy import Policy, StagePolicy
from primum.policies.rule import Rule
from primum.policies.tree import Tree
from primum.search.path import Rules
from primum.study.settings import Study


def delivers(certificate: Certificate, study: Study) -> bool:
    return certificate.verdict == "certified" or (certificate.chosen is not None and not study.require_benefit)


def rules_of(candidate: Candidate | None, study: Study) -> tuple[Rules, Rules | None]:
    """By stage, and then those for patients off the recommended path, where the search gave any."""
    if candidate is None or candidate.refit is None:
        arm, counts = candidate.arm if candidate else 0, [len(stage.treatment.arms) for stage in study.stages]
        pairs = [(arm if arm < count else 0, count) for count in counts]
        return tuple(Rule.from_tree(Tree(*p)) if study.rule == "tree" else Rule.fixed(*p) for p in pairs), None
    path = candidate.refit.path
    index = path.candidates_at(np.array([candidate.level]))
    off_path = path.off_path[path.locate(index)[0][0]] if path.off_path else None
    return tuple(map(without_unused_atoms, path.rules(int(index[0])))), off_path


def without_unused_atoms(rule: Rule) -> Rule:
    if not isinstance(rule.basis, Atoms):
        return rule
    weights = np.array(rule.weights)
    used = np.append(True, weights[:, 1:].any(axis=0))
    return replace(Rule.of(rule.basis.only(used), weights[:, used]), threshold=rule.threshold, beta=rule.beta)


def policy_of(
    candidate: Candidate | None, cohort: Cohort, study: Study, overlaps: Sequence[Overlap], options: Sequence[Options]
) -> Policy:
    rules, off_path = rules_of(candidate, study)
    known = Encoding(tuple(item for decision in cohort.decisions for item in decision.encoding.inputs))
    stages = tuple(
        StagePolicy(
            treatment=replace(decision.treatment, probability=None),
            encoding=known.only(option.columns),
            support=option.support,
            rule=rules[index],
            off_path=off_path[index] if off_path and index else None,
            interim=decision.encoding.only(option.columns).columns if index else (),
            randomised=study.stages[index].randomised,
            needs_mark=overlaps[index].needs_mark,
            treatment_codes=decision.treatment_codes,
            randomised_codes=decision.randomised_codes,
        )
        for index, (decision, option) in enumerate(zip(cohort.decisions, options, strict=True))
    )
    return Policy(id=study.id, stages=stages, origin=origin_of(cohort, study, options[0].columns))
