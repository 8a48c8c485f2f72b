"""How a simulated endpoint scatters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats


@dataclass(frozen=True)
class Distribution:
    """Each function takes the value that the world gives: the endpoint's mean, or for a time its hazard."""

    draw: Callable[[Floats, np.random.Generator], np.ndarray]
    variance: Callable[[Floats], Floats]
    leeway: Callable[[Floats], Floats] = lambda value: value  # a site may move it from −1 to 2 times this far
    mean: Callable[[Floats], Floats] = lambda value: value
    horizon: float | None = None


YES_NO = Distribution(lambda p, rng: rng.binomial(1, p), lambda p: p * (1 - p), lambda p: np.minimum(p, (1 - p) / 2))
COUNTS = Distribution(lambda mean, rng: rng.negative_binomial(8, 8 / (8 + mean)), lambda mean: mean + mean**2 / 8)
AMOUNTS = Distribution(lambda mean, rng: rng.exponential(mean), lambda mean: mean**2)


def normal(sd: float) -> Distribution:
    return Distribution(
        lambda mean, rng: rng.normal(mean, sd), lambda mean: np.full_like(mean, sd**2), lambda m: np.full_like(m, sd)
    )


def risk_by(horizon: float) -> Distribution:
    """A time to an adverse event."""

    def risk(hazard: Floats) -> Floats:
        return -np.expm1(-hazard * horizon)

    return Distribution(event_times, lambda hazard: YES_NO.variance(risk(hazard)), mean=risk, horizon=horizon)


def survival_to(horizon: float) -> Distribution:
    """A time to a bad outcome, whose mean is restricted to the horizon."""

    def mean(hazard: Floats) -> Floats:
        return -np.expm1(-hazard * horizon) / hazard

    def variance(hazard: Floats) -> Floats:
        return 2 * (mean(hazard) - horizon * np.exp(-hazard * horizon)) / hazard - mean(hazard) ** 2

    return Distribution(event_times, variance, mean=mean, horizon=horizon)


def event_times(hazard: Floats, rng: np.random.Generator) -> Floats:
    return rng.exponential(1 / hazard)
