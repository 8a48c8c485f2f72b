"""The stages of a two-decision study: effects for each fold, search, select and refit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from primum.study import Study

if TYPE_CHECKING:
    import pandas as pd

    from primum.cohort import Cohort
    from primum.design import Result
    from primum.intervals import Means
    from primum.smart.model import Fit
    from primum.smart.problem import Rules
    from primum.smart.selection import Selection

# Each stage imports what it needs, since the Snakefile and every job import this module.

SOLVE_SETTINGS = ("search", "caps", "max_treated_share", "confidence")


def tasks(study: Study) -> list[str]:
    """One job searches a fold's whole path, as each solution starts from the last."""
    return ["search"]


def fit(cohort: "Cohort", study: Study, fold: int) -> "Fit":
    from primum.smart.nuisance import fit_fold

    return fit_fold(cohort, study, fold)


def solve(cohort: "Cohort", study: Study, fit: "Fit", task: str) -> tuple["Rules", ...]:
    from primum.smart.model import model_of
    from primum.smart.path import search_path
    from primum.smart.problem import problem_of
    from primum.smart.trial import rule_inputs_of, trial_of

    trial = trial_of(cohort, study)
    inputs = rule_inputs_of(cohort, study, trial, fit.overlaps)
    problem = problem_of(trial, inputs, model_of(trial, fit.endpoints), trial.fold != fit.fold, study.seed)
    return search_path(problem, study, len(cohort))


def select(
    cohort: "Cohort", study: Study, fits: Sequence["Fit"], solved: Sequence[Mapping[str, Sequence["Rules"]]]
) -> "Selection":
    from primum.smart.model import cross_fitted
    from primum.smart.selection import select_rules
    from primum.smart.trial import rule_inputs_of, trial_of
    from primum.smart.values import Evaluator

    trial = trial_of(cohort, study)
    inputs = rule_inputs_of(cohort, study, trial, fits[0].overlaps)
    evaluator = Evaluator.of(trial, cross_fitted(trial, fits))
    return select_rules(evaluator, inputs, [paths["search"] for paths in solved], study)


def refit(cohort: "Cohort", study: Study, fits: Sequence["Fit"], selection: "Selection") -> "Result":
    from primum.smart.refit import refit_rules

    return refit_rules(cohort, study, fits, selection)


def assess(cohort: "Cohort", study: Study, decisions: "pd.DataFrame") -> tuple[dict[str, "Means"], float]:
    from primum.smart import assessment

    return assessment.assess(cohort, study, decisions)
