"""Choosing among ordered candidates without breaking the promise, in either design."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from primum.arrays import Bools, Floats
from primum.intervals import Means

Verdict = Literal["certified", "no_demonstrated_benefit", "nothing_certifiable"]

DRAWS = 20_000


@dataclass(frozen=True)
class Choice:
    index: int
    gain_lower: float  # holds after the choice


def count_passed(within_limits: Bools) -> int:
    """How many candidates come before the first failure. Tests in a fixed order need no correction."""
    return int(np.logical_and.accumulate(within_limits).sum())


def joint_confidences(covariance: Floats, confidence: float) -> Floats:
    """A confidence for each candidate such that all their lower bounds hold at once.

    The last candidate gets half the error rate, as in a trial's own two-sided test. The others share
    what is left, which their correlation with it makes more than half.
    """
    if len(covariance) == 1:
        return np.array([confidence])
    se = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(se, se))
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    draws = np.random.default_rng(0).standard_normal((DRAWS, len(se))) @ root
    half = (1 - confidence) / 2
    last_holds = draws[:, -1] <= ndtri(1 - half)
    critical = np.quantile(draws[last_holds, :-1].max(axis=1), 1 - half / (1 - half))
    others = np.clip(ndtr(critical), 1 - half, 1 - half / (len(se) - 1))  # Bonferroni is always enough
    return np.append(np.full(len(se) - 1, others), 1 - half)


def choose(gain: Means, covariance: Floats, confidence: float, favourite: int | None = None) -> Choice:
    """The best of the candidates that passed, of which the last is the boldest.

    Those with a demonstrated benefit come first. The models' favourite is kept unless another beats it by two
    standard errors of their difference, and failing that the boldest by one, so that noise does not carve up a benefit.
    """
    lower = gain.lower(joint_confidences(covariance, confidence))
    eligible = lower > 0 if (lower > 0).any() else np.ones(len(lower), dtype=bool)
    best = int(np.argmax(np.where(eligible, gain.estimate, -np.inf)))
    preferences = [(len(lower) - 1, 1)] if favourite is None else [(favourite % len(lower), 2), (len(lower) - 1, 1)]
    for kept, margin in preferences:
        noise = np.sqrt(max(covariance[best, best] + covariance[kept, kept] - 2 * covariance[best, kept], 0))
        if eligible[kept] and gain.estimate[best] - gain.estimate[kept] <= margin * noise:
            return Choice(kept, float(lower[kept]))
    return Choice(best, float(lower[best]))


def verdict_of(choice: Choice | None) -> Verdict:
    if choice is None:
        return "nothing_certifiable"
    return "certified" if choice.gain_lower > 0 else "no_demonstrated_benefit"
