"""g: each patient's chance of each arm, known or estimated."""

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import Decision
from primum.data.sampling import Sampling
from primum.estimate.learners import Covariates, predict_mean
from primum.estimate.rarity import least_chance
from primum.study.errors import StudyError
from primum.study.settings import Study

FEWEST_IN_ARM = 10
POOLED_TAIL = 0.75
LEFT_TO_CHANCE = 0.15  # of the variance of treatment


def fit_chances(
    covariates: Covariates,
    decision: Decision,
    offered: Bools,
    kinds: Ints,
    train: Bools,
    wanted: Bools,
    sampling: Sampling,
    study: Study,
) -> Floats:
    """Arms by patients. The arms that were `offered` to patients like these share all the chance.

    For each arm, `kinds` numbers from 1 the kinds of patient who seldom had it, and is 0 for all others.
    """
    had = decision.arm == np.arange(len(offered))[:, None]
    usual = np.clip(had[:, decision.due].mean(axis=1), 1e-6, 1 - 1e-6)
    floor = np.array([least_chance(share) for share in usual])[:, None]
    if decision.probability is None:
        chances = np.maximum(estimated_chances(covariates, decision, offered, train, wanted, sampling, study), floor)
    else:
        chances = np.ascontiguousarray(decision.probability.T)
    # A patient may have had an arm that was all but never given to their kind.
    chances = np.where(offered, chances, had * floor)
    chances /= chances.sum(axis=0)
    if decision.probability is None:
        by_kind = [
            (arm, np.flatnonzero(among & (kinds[arm] == kind)), kind > 0)
            for arm, among in enumerate(offered & wanted)
            for kind in range(kinds[arm].max() + 1)
        ]
        for arm, rows, seldom in by_kind:
            if seldom and len(rows):
                chances[:, rows] = lowered_to_share(chances[:, rows], arm, max(had[arm, rows].mean(), floor[arm, 0]))
        for arm, rows, _ in by_kind:
            chances[arm, rows] = pooled_tail(chances[arm, rows])
    return chances


def lowered_to_share(chances: Floats, arm: int, share: float) -> Floats:
    """Lower the odds of an arm, until these patients' mean chance of it is about the share who had it.

    Learners shrink a rare chance towards the usual one. The few who had the arm would then stand for only part of
    their kind, and so would any harm that the model missed.
    """
    lowered, mean = chances.copy(), chances[arm].mean()
    if share < mean:
        lowered[arm] *= share * (1 - mean) / (mean * (1 - share))
    return np.asarray(lowered / lowered.sum(axis=0))


def pooled_tail(chance: Floats) -> Floats:
    """Give the patients least likely to have an arm their mean chance, so that none alone carries a huge weight.

    The pool is expected to hold ¾ √m of the m among them who had it: a vanishing part of a large study.
    """
    rows = np.argsort(chance)
    expected = np.cumsum(chance[rows])
    tail = rows[expected <= POOLED_TAIL * np.sqrt(expected[-1:].sum())]
    pooled = chance.copy()
    pooled[tail] = chance[tail].sum() / max(len(tail), 1)
    return pooled


def estimated_chances(
    covariates: Covariates,
    decision: Decision,
    offered: Bools,
    train: Bools,
    wanted: Bools,
    sampling: Sampling,
    study: Study,
) -> Floats:
    """P(A = a) = P(A = a | A ≥ a) · P(A ≥ a), each fitted on the patients who faced that choice."""
    chances, remaining = np.zeros(offered.shape), np.ones(len(train))
    for arm in range(len(offered) - 1):
        choice = offered[arm] & offered[arm + 1 :].any(axis=0)
        rows, stops = train & choice & (decision.arm >= arm), (decision.arm == arm).astype(float)
        fitted = predict_mean(covariates, stops, rows, sampling, study.learners.propensity, study.seed, wanted=wanted)
        chances[arm] = remaining * np.where(choice, np.clip(fitted, 0, 1), offered[arm])
        remaining = remaining - chances[arm]
    chances[-1] = remaining
    return chances


def refuse_without_overlap(decision: Decision, comparable: Bools, chances: Floats | None, rows: Bools) -> None:
    """Where covariates all but decide the treatment, the few patients near the border differ in them too.

    `chances` are out of fold on `rows`. Patients who are not `comparable` count as foretold exactly.
    """
    rows = rows & decision.due
    had = decision.arm[rows] == np.arange(len(decision.arms))[:, None]
    if chances is None:
        decided = np.sort(had[:, comparable[rows]].sum(axis=1))[-2] < FEWEST_IN_ARM and not comparable[rows].all()
    else:
        unforeseen = np.mean(comparable[rows] * (had - chances[:, rows]) ** 2, axis=1)
        decided = unforeseen.sum() < LEFT_TO_CHANCE * had.var(axis=1).sum()
    if decided:
        raise StudyError(
            f"The covariates all but decide who got {decision.treatment.column!r}, so there are too few like patients "
            "to compare. Remove any covariate that only records that choice, or use `subset` to keep the patients "
            "who could have had either arm."
        )
