"""The faults of a two-decision study that only its data can show."""

import numpy as np

from primum.data.cohort import Cohort
from primum.data.conditions import written_regime
from primum.smart.trial import basis_of
from primum.study.errors import StudyError
from primum.study.settings import Study

PATIENTS_FOR_A_TERM = 4
FEWEST_IN_SEQUENCE = 2


def faults(cohort: Cohort, study: Study) -> list[str]:
    found = sequence_faults(cohort, study)
    for index in (0, 1):
        try:
            found += term_faults(cohort, study, index)
        except StudyError as error:
            found.append(str(error))
    for name in study.regimes:
        try:
            written_regime(cohort, study, name)
        except StudyError as error:
            found.append(str(error))
    return found


def sequence_faults(cohort: Cohort, study: Study) -> list[str]:
    (first, second), (name1, name2) = cohort.decisions, (stage.treatment.column for stage in study.stages)
    found = []
    for a1, arm1 in enumerate(first.arms):
        counts = np.bincount(second.treated[second.randomised & (first.treated == a1)].astype(int), minlength=2)
        if counts.any() and counts.min() < FEWEST_IN_SEQUENCE:
            found.append(
                f"Of the {counts.sum():,} patients randomised again after {name1} = {arm1}, {counts.min()} had "
                f"{name2} = {second.arms[counts.argmin()]}, too few to compare. If the design gave these patients no "
                "second choice, mark them as not `randomised`."
            )
    return found


def term_faults(cohort: Cohort, study: Study, index: int) -> list[str]:
    stage, patients = study.stages[index], int(cohort.decisions[index].randomised.sum())
    found = []
    for key, named in ("effect_modifiers", stage.effect_modifiers), ("rule_inputs", stage.rule_inputs):
        if key == "rule_inputs" and named is None:
            continue
        basis = basis_of(cohort, study, index, for_rule=key == "rule_inputs")
        found += [
            f"Stage {index + 1}, `{key}`: {entry!r} is constant among the {patients:,} patients randomised at this "
            "stage, or nearly so, or says nothing that the entries before it do not. Remove it."
            for entry in (basis.dropped if named is not None else ())
        ]
        if len(basis.terms) * PATIENTS_FOR_A_TERM > patients:
            found.append(
                f"Stage {index + 1} has {len(basis.terms):,} terms in `{key}` for {patients:,} randomised patients; "
                f"each term needs {PATIENTS_FOR_A_TERM}. List fewer in `{key}`."
            )
    return found
