"""A whole study in one process."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from primum.data.clean import clean
from primum.data.cohort import Cohort
from primum.design import Result, design_of, one_thread
from primum.study.settings import Study
from primum.study.study_file import parse_study


def learn(frame: pd.DataFrame, study: Mapping[str, Any]) -> Result:
    """Learn and certify a treatment rule. `study` holds the keys of a study file, without `data` and `output`."""
    settings = parse_study(study)
    return run_stages(clean(frame, settings), settings)


def run_stages(cohort: Cohort, study: Study) -> Result:
    design = design_of(study)
    with one_thread():
        fits = [design.fit(cohort, study, fold) for fold in range(study.folds)]
        solved = [{task: design.solve(cohort, study, fit, task) for task in design.tasks(study)} for fit in fits]
        return design.refit(cohort, study, fits, design.select(cohort, study, fits, solved))
