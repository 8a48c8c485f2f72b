"""Regimes side by side under each estimator, and the differences between them."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from primum.data.arrays import Floats
from primum.data.cohort import Cohort
from primum.data.conditions import written_arms
from primum.estimate.estimators import Estimators
from primum.estimate.intervals import Means, mean_of
from primum.estimate.noise import follows, kish
from primum.estimate.quantities import GAIN, SHARE
from primum.estimate.scores import FEWEST_FOLLOWERS, Chances, Scorer
from primum.study.settings import Study
from primum.study.syntax import LEARNED


class HeldOut(NamedTuple):
    """The folds' policies, which were tested in place of a learned rule."""

    scorer: Scorer  # for a tree, only the patients who tested it have weight
    chances: Chances
    inflation: float  # the factor on the variances


@dataclass(frozen=True)
class Valued:
    name: str
    kind: str
    entry: dict[str, Any]
    gains: dict[str, Floats]  # the scores of each estimator
    mass: Floats  # of the patients who are scored
    followers: float  # their effective number
    inflation: float

    def paired(self, estimator: str, mass: Floats) -> Floats:
        """Scores with the same mean and error among all the patients, who have this `mass`."""
        estimate = self.mass @ self.gains[estimator]
        return np.asarray(estimate + self.mass / mass * (self.gains[estimator] - estimate))


def regime_keys(cohort: Cohort, study: Study, scorer: Scorer, learned: HeldOut) -> dict[str, Any]:
    """For one decision: the user's regimes and the learned rule."""
    regimes = written_regimes(cohort, study, Estimators(scorer))
    regimes.append(valued(LEARNED, "learned", learned.chances, Estimators(learned.scorer), study, learned.inflation))
    differences = [difference(*pair, scorer, study) for pair in combinations(regimes, 2)]
    return {"regimes": [regime.entry for regime in regimes], "differences": differences}


def written_regimes(cohort: Cohort, study: Study, estimators: Estimators) -> list[Valued]:
    written = {name: estimators.scorer.chances_of(written_arms(cohort, study, name)) for name in study.regimes}
    return [valued(name, "written", chances, estimators, study) for name, chances in written.items()]


def valued(
    name: str, kind: str, chances: Chances, estimators: Estimators, study: Study, inflation: float = 1
) -> Valued:
    scorer, confidence = estimators.scorer, study.confidence
    gains, weight = estimators.gains(chances), follows(scorer.stages, chances)
    effects = scorer.effects(chances, [*range(len(study.endpoints)), SHARE], inflation)
    followers, controls = kish(np.vstack([weight, follows(scorer.stages, scorer.control)]) * scorer.sampling.mass)
    departs = any((own != control).any() for own, control in zip(chances, scorer.control, strict=True))
    compared = min(followers, controls, effects.followers[0]) if departs else np.inf
    values = {key: study.sign * (estimators.control[key] + gain) for key, gain in gains.items()}
    entry = {
        "name": name,
        "kind": kind,
        "followers": int(np.count_nonzero(weight * scorer.sampling.mass)),
        "too_few": too_few(min(followers, compared)),
        "value": intervals(values, scorer, confidence, followers, inflation),
        "gain": intervals(gains, scorer, confidence, compared, inflation)
        | {"augmented_ipw": interval(effects[GAIN], confidence, compared)},
        "added_risk": {
            event.name: interval(effects[index], confidence, compared)
            for index, event in enumerate(study.adverse_events, start=1)
        },
        "treated_share": float(np.clip(effects[SHARE].estimate[0], 0, 1)),
    }
    if estimators.models:
        gap = mean_of(gains["augmented_assisted"] - gains["augmented_ipw"], scorer.sampling)
        entry["disagreement"] = interval(gap, confidence, compared)
    return Valued(name, kind, entry, gains, scorer.sampling.mass, float(followers), inflation)


def difference(versus: Valued, regime: Valued, scorer: Scorer, study: Study) -> dict[str, Any]:
    mass = scorer.sampling.mass
    paired = {key: regime.paired(key, mass) - versus.paired(key, mass) for key in regime.gains}
    followers, inflation = min(regime.followers, versus.followers), max(regime.inflation, versus.inflation)
    gain = intervals(paired, scorer, study.confidence, followers, inflation)
    return {"regime": regime.name, "versus": versus.name, "gain": gain}


def too_few(followers: float) -> bool:
    return bool(followers < FEWEST_FOLLOWERS - 1e-9)


def intervals(
    scores: dict[str, Floats], scorer: Scorer, confidence: float, followers: float, inflation: float
) -> dict[str, dict[str, float | None]]:
    """By estimator. With no follower at all, weighting alone gives nothing."""
    found = {
        key: interval(mean_of(values, scorer.sampling).inflated(inflation), confidence, followers)
        for key, values in scores.items()
    }
    return found if followers > 0 else found | {"ipw": dict.fromkeys(found["ipw"])}


def interval(means: Means, confidence: float, followers: float = np.inf) -> dict[str, float | None]:
    """Two-sided. Its degrees of freedom are those of the followers, and with too few it has no ends."""
    entry: dict[str, float | None] = {"estimate": float(means.estimate[0]) + 0.0, "se": float(means.se[0])}
    if too_few(followers):
        return entry | {"low": None, "high": None}
    low, high = replace(means, dof=np.minimum(means.dof, followers - 1)).interval(confidence)
    return entry | {"low": float(low[0]) + 0.0, "high": float(high[0]) + 0.0}
