"""The faults in the terms of a study with several decisions that only its data can show."""

from primum.data.cohort import Cohort
from primum.estimate.basis import stage_terms
from primum.study.errors import StudyError
from primum.study.settings import Study

PATIENTS_FOR_A_TERM = 4


def faults(cohort: Cohort, study: Study) -> list[str]:
    found = []
    for index in range(len(study.stages)):
        try:
            found += term_faults(cohort, study, index)
        except StudyError as error:
            found.append(str(error))
    return found


def term_faults(cohort: Cohort, study: Study, index: int) -> list[str]:
    stage, decision = study.stages[index], cohort.decisions[index]
    patients, needed = int(decision.due.sum()), PATIENTS_FOR_A_TERM * (len(decision.arms) - 1)
    found = []
    for key, named in ("effect_modifiers", stage.effect_modifiers), ("rule_inputs", stage.rule_inputs):
        if key == "rule_inputs" and named is None:
            continue
        terms = stage_terms(cohort, study, index, for_rule=key == "rule_inputs")
        found += [
            f"Stage {index + 1}, `{key}`: {entry!r} is constant among the {patients:,} patients randomised at this "
            "stage, or nearly so, or says nothing that the entries before it do not. Remove it."
            for entry in (terms.dropped if named is not None else ())
        ]
        if len(terms.terms) * needed > patients:
            found.append(
                f"Stage {index + 1} has {len(terms.terms):,} terms in `{key}` for {patients:,} randomised patients; "
                f"each term needs {needed}. List fewer in `{key}`."
            )
    return found
