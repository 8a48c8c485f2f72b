"""The effects of decisions that were fixed without these patients, such as a saved policy's."""

import pandas as pd

from primum.cohort import Cohort
from primum.intervals import Means
from primum.smart.model import cross_fitted
from primum.smart.nuisance import fit_fold
from primum.smart.selection import effects_of, held_out_scores
from primum.smart.trial import trial_of
from primum.smart.values import Evaluator, Regime
from primum.study import Study


def assess(cohort: Cohort, study: Study, decisions: pd.DataFrame) -> tuple[dict[str, Means], float]:
    """Cross-fitted augmented IPW where there is overlap, and the share who may be treated where there is none."""
    trial = trial_of(cohort, study)
    fits = [fit_fold(cohort, study, fold) for fold in range(study.folds)]
    evaluator = Evaluator.of(trial, cross_fitted(trial, fits))
    first, second = (overlap.holds(stage.x) for overlap, stage in zip(fits[0].overlaps, trial.stages, strict=True))

    def effects(regime: Regime) -> Means:
        seen = Regime(regime.treat1 & first, regime.treat2 & first & second)
        return effects_of(evaluator, held_out_scores(trial, evaluator.augmented_ipw_gain, [seen]))

    treat1, treat2 = (decisions[name].fillna(0).to_numpy(bool) for name in ("recommend_1", "recommend_2"))
    policy = Regime(treat1, treat2 & trial.second.randomised)
    # A patient of a kind who always had the first treatment does not show what the policy does without it.
    unseen_first = ~first & (policy.treat1 | policy.treat2 | (trial.first.treated == 1))
    unseen_second = evaluator.weights(policy)[0] * (first & ~second & policy.treat2)
    unassessed = float(evaluator.mean(unseen_first + unseen_second)) if treat1.any() or treat2.any() else 0.0
    always = Regime(first, trial.second.randomised)
    return {"recommended": effects(policy), "treat_all": effects(always)}, unassessed
