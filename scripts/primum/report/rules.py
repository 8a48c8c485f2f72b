"""Each decision's rule as the report gives it: printed if it is a tree or a sum of points, and described."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Ints
from primum.data.cohort import Cohort
from primum.data.history import History
from primum.policies.rule import Rule, best_arm
from primum.policies.terms import Terms
from primum.policies.tree import Tree
from primum.report.description import Description, describe
from primum.report.groups import Patients
from primum.report.names import Names
from primum.report.printing import Printed, printed
from primum.summary.evidence import Evidence


@dataclass(frozen=True)
class ShownRule:
    printed: Printed | None  # a flexible rule is too intricate to print
    off_path: Printed | None  # where it differs
    description: Description | None
    shares: list[float]  # of each arm, among those who face the decision


def shown_rules(cohort: Cohort, evidence: Evidence, names: Names) -> list[ShownRule]:
    """Each among those who would face it: the patients who are due, and whose earlier treatments were the rule's."""
    shown, on_path = [], evidence.supported
    for index, (stage, recommended) in enumerate(zip(evidence.stages, evidence.recommended, strict=True)):
        facing = stage.due & on_path
        patients = Patients.at(cohort, index, facing if facing.any() else stage.due)
        shown.append(shown_rule(evidence, index, patients, names))
        on_path = on_path & (stage.arm == recommended)
    return shown


def shown_rule(evidence: Evidence, index: int, patients: Patients, names: Names) -> ShownRule:
    policy, stage = evidence.candidate.stages[index], evidence.stages[index]
    rule, open_arms = policy.rule, stage.open[:, patients.rows]

    def decide(history: History, rows: Ints) -> Ints:
        return best_arm(rule.scores(history), open_arms[:, rows])[0]

    def in_print(rule: Rule | None) -> Printed | None:
        return printed(rule, patients, names) if rule and isinstance(rule.basis, Terms | Tree) else None

    read = list(dict.fromkeys(feature.column for feature in rule.basis.features))
    given = np.bincount(evidence.recommended[index][patients.rows], patients.weight, stage.arms)
    return ShownRule(
        printed=in_print(rule),
        off_path=in_print(policy.off_path if policy.off_path != rule else None),
        description=describe(patients, read, decide, stage.arms, names) if read else None,
        shares=(given / given.sum()).tolist(),
    )
