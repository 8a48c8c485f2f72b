"""Each decision's rule as the report gives it: printed if it is a tree or a sum of points, and described."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Ints
from primum.data.cohort import Cohort
from primum.data.history import History
from primum.policies.rule import Rule, best_arm
from primum.policies.terms import Terms
from primum.policies.tree import Tree
from primum.report.description import Description, describe
from primum.report.groups import Patients, guarded_share
from primum.report.names import Names
from primum.report.printing import Printed, printed
from primum.summary.evidence import Evidence


@dataclass(frozen=True)
class ShownRule:
    printed: Printed | None  # a flexible rule is too intricate to print
    off_path: Printed | None  # where it differs
    description: Description | None
    excepted: str  # the share of patients who do not get the printed rule's arm, as it is not open to them; or empty


def shown_rules(cohort: Cohort, evidence: Evidence, names: Names) -> list[ShownRule]:
    """Each among those who would face it: the patients who are due, and whose earlier treatments were the rule's."""
    shown, on_path = [], np.ones(len(cohort), dtype=bool)
    for index, (stage, recommended) in enumerate(zip(evidence.stages, evidence.recommended, strict=True)):
        facing = stage.due & on_path
        shown.append(shown_rule(cohort, evidence, index, facing if facing.any() else stage.due, names))
        on_path = on_path & evidence.supported & (stage.arm == recommended)
    return shown


def shown_rule(cohort: Cohort, evidence: Evidence, index: int, facing: Bools, names: Names) -> ShownRule:
    advised = facing & evidence.supported
    patients = Patients.at(cohort, index, advised if advised.any() else facing)
    policy, stage = evidence.candidate.stages[index], evidence.stages[index]
    rule, open_arms = policy.rule, stage.open[:, patients.rows]

    def decide(history: History, rows: Ints) -> Ints:
        return best_arm(rule.scores(history), open_arms[:, rows])[0]

    def in_print(rule: Rule | None) -> Printed | None:
        return printed(rule, patients, names) if rule and isinstance(rule.basis, Terms | Tree) else None

    read = list(dict.fromkeys(feature.column for feature in rule.basis.features))
    sample = Patients.at(cohort, index, facing)
    differs = rule.scores(sample.history).argmax(axis=0) != evidence.recommended[index][sample.rows]
    return ShownRule(
        printed=in_print(rule),
        off_path=in_print(policy.off_path if policy.off_path != rule else None),
        description=describe(patients, read, decide, stage.arms, names) if read else None,
        excepted=guarded_share(sample.share(differs), len(differs)) if differs.any() else "",
    )
