"""Simulated one-decision studies, and the truth about the population that they come from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from primum.data.arrays import Floats

Arms = tuple[Any, Any]  # a mean under control and under treatment: numbers, or one for each patient
Noise = Callable[[Floats, np.random.Generator], np.ndarray]

POPULATION_SEED = 20_270_104
PRICED_ON = 50_000


def normal(sd: float) -> Noise:
    return lambda mean, rng: rng.normal(mean, sd)


def yes_no(mean: Floats, rng: np.random.Generator) -> np.ndarray:
    return rng.binomial(1, mean)


def counts(mean: Floats, rng: np.random.Generator) -> np.ndarray:
    return rng.negative_binomial(8, 8 / (8 + mean))


@dataclass(frozen=True)
class Patients:
    covariates: pd.DataFrame
    propensity: Any
    outcome: Arms
    harms: dict[str, Arms]

    def effect(self, arms: Arms) -> Floats:
        return np.broadcast_to(np.asarray(arms[1] - arms[0], dtype=float), len(self.covariates))


@dataclass(frozen=True)
class Scenario:
    draw: Callable[[int, np.random.Generator], Patients]
    noise: Noise
    caps: tuple[float, ...]
    settings: dict[str, Any] = field(default_factory=dict)  # further keys of the study

    def study(self) -> dict[str, Any]:
        patients = self.draw(2, np.random.default_rng(0))
        events = zip(patients.harms, self.caps, strict=True)
        return {
            "covariates": list(patients.covariates),
            "treatment": {"column": "treated"},
            "outcome": {"column": "outcome"},
            "adverse_events": [{"column": name, "max_added_risk": cap} for name, cap in events],
            **self.settings,
        }


def simulate(scenario: Scenario, n: int, seed: int) -> pd.DataFrame:
    """The covariates, then `treated`, `outcome` and each harm."""
    rng = np.random.default_rng([seed, n])
    patients = scenario.draw(n, rng)
    treated = rng.binomial(1, patients.propensity, n)

    def under_treatment_given(arms: Arms) -> Floats:
        return np.asarray(np.where(treated, arms[1], arms[0]))

    return patients.covariates.assign(
        treated=treated,
        outcome=scenario.noise(under_treatment_given(patients.outcome), rng),
        **{name: yes_no(under_treatment_given(arms), rng) for name, arms in patients.harms.items()},
    )


class Population:
    """Many patients with their true Δμ (`benefit`) and Δν (`harms`, one row each)."""

    def __init__(self, scenario: Scenario, size: int = 50_000) -> None:
        patients = scenario.draw(size, np.random.default_rng(POPULATION_SEED))
        self.covariates = patients.covariates
        self.benefit = patients.effect(patients.outcome)
        self.harms = np.array([patients.effect(arms) for arms in patients.harms.values()])
        self.costs = np.vstack([self.harms, np.ones(size)])
        self.limits = np.array([*scenario.caps, scenario.settings.get("max_treated_share", 1.0)])

    def gain(self, treat: Any) -> float:
        return float(np.mean(np.asarray(treat) * self.benefit))

    def spent(self, treat: Any) -> Floats:
        """Each added risk, then the treated share."""
        return np.asarray(self.costs @ np.asarray(treat, dtype=float) / len(self.benefit))

    @cached_property
    def best_gain(self) -> float:
        """The most gain within every limit: the dual of a linear programme, at the prices that a sample gives."""
        benefit, costs = self.benefit[:PRICED_ON], self.costs[:, :PRICED_ON]
        room = self.limits * len(benefit)
        plan = linprog(-benefit, costs, room, bounds=(0, 1), method="highs-ipm", options={"presolve": False})
        prices = -plan.ineqlin.marginals
        return float(np.maximum(self.benefit - prices @ self.costs, 0).mean() + prices @ self.limits)
