"""The one-decision design, stage by stage. Each stage imports only what its own jobs need."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from primum.study import Study

if TYPE_CHECKING:
    import pandas as pd

    from primum.cohort import Cohort
    from primum.design import Result
    from primum.intervals import Means
    from primum.single.candidates import Candidates
    from primum.single.fitting import Fit
    from primum.single.selection import Selection

SOLVE_SETTINGS = ("caps", "max_treated_share", "confidence", "targeting", "gamma", "max_iter", "lambdas")

DECISION = "decision"
SMOOTH = "smooth_beta_"


def tasks(study: Study) -> list[str]:
    """σ_β′(0) is the same for every β, and so is the sign of ψ: the yes/no rule needs only β = 0."""
    return [DECISION, *(f"{SMOOTH}{beta!r}".replace("+", "") for beta in sorted(set(study.betas)))]


def fit(cohort: "Cohort", study: Study, fold: int) -> "Fit":
    from primum.single.fitting import fit_fold

    return fit_fold(cohort, study, fold)


def solve(cohort: "Cohort | None", study: Study, fit: "Fit", task: str) -> tuple["Candidates", ...]:
    """A smooth policy barely changes with the split, so it uses only the first."""
    from primum.single.candidates import line_up
    from primum.single.path import solve_path

    smooth = task != DECISION
    beta = float(task.removeprefix(SMOOTH)) if smooth else 0.0
    trainings = [split.training for split in (fit.splits[:1] if smooth else fit.splits)]
    return tuple(line_up(solve_path(training, study, beta, smooth=smooth), training) for training in trainings)


def select(
    cohort: "Cohort", study: Study, fits: Sequence["Fit"], solved: Sequence[Mapping[str, tuple["Candidates", ...]]]
) -> "Selection":
    from primum.single import selection

    return selection.select(cohort, study, fits, solved)


def refit(cohort: "Cohort", study: Study, fits: Sequence["Fit"], selection: "Selection") -> "Result":
    from primum.single import refit

    return refit.refit(cohort, study, fits, selection)


def assess(cohort: "Cohort", study: Study, decisions: "pd.DataFrame") -> tuple[dict[str, "Means"], float]:
    from primum.single import assessment

    return assessment.assess(cohort, study, decisions)
