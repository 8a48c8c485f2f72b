"""Two-stage trials as data really come. Each kind gives a table and its study, and leaves the truth unchanged."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from primum.simulate.two_decisions import Scenario, simulate

Data = tuple[pd.DataFrame, dict[str, Any]]


def plain(scenario: Scenario, n: int, seed: int) -> Data:
    return simulate(scenario, n, seed), scenario.study()


def confounded(scenario: Scenario, n: int, seed: int) -> Data:
    """Craving, which also predicts the outcome, steers both treatments, and their probabilities are unknown."""
    study = scenario.study()
    for stage in study["stages"]:
        del stage["treatment"]["probability"]
    return simulate(scenario, n, seed, confounding=0.6), study


def blanks(scenario: Scenario, n: int, seed: int) -> Data:
    """About a quarter of each endpoint is missing at random, most of all in treated patients with strong craving."""
    frame, rng = simulate(scenario, n, seed), np.random.default_rng([seed, 1])
    chance = expit(-1.6 + 0.5 * frame.a1 + 0.6 * (frame.craving2 - 1) * (0.5 + frame.a2.fillna(0).astype(float)))
    for name in ("outcome", *scenario.harms):
        frame[name] = frame[name].mask(rng.random(n) < chance)
    return frame, scenario.study()


def clustered(scenario: Scenario, n: int, seed: int, sites: int) -> Data:
    """Sites differ in their outcomes, and in the effect of each treatment."""
    frame, rng = simulate(scenario, n, seed), np.random.default_rng([seed, 2])
    site = rng.integers(sites, size=n)
    level, first, second = rng.normal(0, 0.4, (3, sites))[:, site]
    frame["outcome"] += level + first * frame.a1 + second * frame.a2.fillna(0).astype(float)
    return frame.assign(site=site), scenario.study() | {"cluster": "site"}


def weighted(scenario: Scenario, n: int, seed: int) -> Data:
    """Patients with strong craving are three times as likely to be sampled."""
    frame, rng = simulate(scenario, 3 * n, seed), np.random.default_rng([seed, 3])
    frame["weight"] = np.where(frame.craving1 > 1, 1.0, 3.0)
    return frame[rng.random(3 * n) < 1 / frame.weight].head(n), scenario.study() | {"weight": "weight"}


def uneven_noise(scenario: Scenario, n: int, seed: int) -> Data:
    """The outcome is much noisier in older patients."""
    frame, rng = simulate(scenario, n, seed), np.random.default_rng([seed, 4])
    frame["outcome"] += rng.normal(0, 5 * expit((frame.age - 50) / 4))
    return frame, scenario.study()


KINDS: dict[str, Callable[[Scenario, int, int], Data]] = {
    "plain": plain,
    "confounded": confounded,
    "blanks": blanks,
    "20_sites": partial(clustered, sites=20),
    "200_sites": partial(clustered, sites=200),
    "weighted": weighted,
    "uneven_noise": uneven_noise,
}
