"""The effects of decisions that were fixed without these patients, such as a saved policy's."""

from primum.arrays import Floats
from primum.cohort import Cohort
from primum.intervals import Means
from primum.smart.model import cross_fitted
from primum.smart.nuisance import fit_fold
from primum.smart.selection import effects_of, held_out_scores
from primum.smart.trial import trial_of
from primum.smart.values import Evaluator, Regime
from primum.study import Study


def score_decisions(cohort: Cohort, study: Study, treat1: Floats, treat2: Floats) -> tuple[Floats, Means]:
    """Cross-fitted augmented IPW scores and their means: the gain, each added risk, and being treated at all.

    `treat1` must rest on the baseline alone. `treat2` is for each patient's recorded history; NaN counts as no.
    """
    trial = trial_of(cohort, study)
    fits = [fit_fold(cohort, study, fold) for fold in range(study.folds)]
    evaluator = Evaluator.of(trial, cross_fitted(trial, fits))
    regime = Regime(treat1 == 1, (treat2 == 1) & trial.second.randomised)
    scores = held_out_scores(trial, evaluator.augmented_ipw_gain, [regime])
    return scores.values, effects_of(evaluator, scores)
