"""Choose among the candidates that keep the limits, with lower bounds on gain that all hold at once."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from primum.data.arrays import Bools, Floats
from primum.estimate.intervals import Means

DRAWS = 10_000
BOLDEST_SHARE = 0.8  # of the error rate: spent on the fixed policies and the boldest candidate together
OVER_FAVOURITE, OVER_FIXED = 2.0, 1.0  # standard errors by which the held-out patients must prefer another
NEARLY = 0.9  # of the favourite's predicted gain


@dataclass(frozen=True)
class Choice:
    index: int
    gain_lower: float  # holds after the choice


@cache
def normal_draws(count: int) -> Floats:
    return np.random.default_rng(0).standard_normal((DRAWS, count))


def joint_confidences(covariance: Floats, fixed: Bools, boldest: Bools, confidence: float, arms: int) -> Floats:
    """The error rate is spent in turn, and what two candidates would spend on the same studies counts once.

    Each fixed policy gets what a trial's own two-sided test would, after Bonferroni for the `arms` beside the control.
    The boldest candidate comes next, and the others share the rest.
    """
    rate, se = 1 - confidence, np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    if len(se) == 1:
        return np.array([confidence if boldest.all() and not fixed.all() else 1 - rate / (2 * arms)])
    values, vectors = np.linalg.eigh(covariance / np.outer(se, se))
    draws = normal_draws(len(se)) @ ((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T)
    rates = np.where(fixed, rate / (2 * arms), 0.0)
    others = ~fixed & ~boldest
    for group, spent in ((boldest, BOLDEST_SHARE if others.any() else 1.0), (others, 1.0)):
        if group.any():
            failed = (draws > ndtri(1 - rates)).any(axis=1)
            left = spent * rate - failed.mean()
            critical = np.quantile(np.where(failed, -10, draws[:, group].max(axis=1)), 1 - max(left, 0))
            certain = max(spent * rate - rates.sum(), 1e-6) / group.sum()  # Bonferroni is always enough
            rates[group] = np.maximum(rates[group], np.clip(ndtr(-critical), certain, spent * rate))
    return 1 - rates


def choose(gain: Means, covariance: Floats, lower: Floats, predicted: Floats, fixed: Bools) -> Choice | None:
    """Those with a demonstrated benefit come first, and then those for which the models predict one.

    Among them the models' favourite is kept unless the held-out patients plainly prefer another. It yields to a fixed
    policy that does as well, or about as well if the models agree, so that noise does not carve up a plain benefit.
    """
    demonstrated = lower > 0
    eligible = demonstrated if demonstrated.any() else predicted > 0
    if not eligible.any():
        return None

    def best(by: Floats, among: Bools) -> int:
        return int(np.argmax(np.where(among, by, -np.inf)))

    def beats(one: int, other: int, margin: float) -> bool:
        noise = np.sqrt(max(covariance[one, one] + covariance[other, other] - 2 * covariance[one, other], 0))
        return bool(gain.estimate[one] - gain.estimate[other] > margin * noise)

    chosen, leader = best(predicted, eligible), best(gain.estimate, eligible)
    if beats(leader, chosen, OVER_FAVOURITE):
        chosen = leader
    if (demonstrated & fixed).any():
        plain = best(gain.estimate, demonstrated & fixed)
        margin = OVER_FIXED if predicted[plain] >= NEARLY * predicted[chosen] else 0.0
        chosen = chosen if beats(chosen, plain, margin) else plain
    return Choice(chosen, float(lower[chosen]))
