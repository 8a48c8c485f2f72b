"""Simulated two-stage trials of treatment for alcohol dependence, in which any policy can be scored exactly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from primum.data.arrays import Floats
from primum.design import Policy

BASELINE = ["craving1", "heavy1", "age"]
INTERIM = ["craving2", "heavy2"]
NOISE = 1.5

Formula = Callable[[pd.DataFrame], ArrayLike]


@dataclass(frozen=True)
class Harm:
    """The risk of an adverse event is `base`, plus what each treatment given adds."""

    cap: float
    base: Formula
    added1: Formula
    added2: Formula


@dataclass(frozen=True)
class Scenario:
    effect1: Formula  # of the first treatment, with no second
    effect2: Formula
    probability1: float = 0.5
    probability2: float = 0.5
    response: Formula = lambda h: 0.0  # the chance to respond, and so not to be randomised again
    harms: Mapping[str, Harm] = field(default_factory=dict)

    def study(self) -> dict[str, Any]:
        """The settings with which to analyse a trial of this scenario."""
        first = {"treatment": {"column": "a1", "probability": self.probability1}, "covariates": BASELINE}
        second = {"treatment": {"column": "a2", "probability": self.probability2}, "covariates": INTERIM}
        study = {"outcome": {"column": "outcome"}, "stages": [first, second | {"randomised": "rerandomised"}]}
        events = [{"column": name, "max_added_risk": harm.cap} for name, harm in self.harms.items()]
        return study | ({"adverse_events": events} if events else {})


NAUSEA = Harm(0.1, lambda h: 0.05, lambda h: 0.2 * expit((h.age - 45) / 8), lambda h: 0.2 * expit(h.heavy2 - 1))
SEDATION = Harm(0.09, lambda h: 0.03, lambda h: 0.03, lambda h: 0.25 * expit(h.craving2 - 1))
RISING = Harm(0.1, lambda h: 0.04, lambda h: 0.2 * expit(h.craving1 - 1), lambda h: 0.2 * expit(h.craving2 - 1))
EVEN = Harm(0.1, lambda h: 0.15, lambda h: 0.1, lambda h: 0.1)
EXTREMES = Harm(0.1, lambda h: 0.03, lambda h: 0.3 * (abs(h.craving1 - 1) > 1), lambda h: 0.3 * (abs(h.heavy2) > 1.5))
RARE = Harm(0.015, lambda h: 0.002, lambda h: 0.03 * expit(h.craving1 - 1), lambda h: 0.015)


def strong_first(h: pd.DataFrame) -> ArrayLike:
    return 0.3 + 0.5 * h.craving1


def strong_second(h: pd.DataFrame) -> ArrayLike:
    return 0.2 + 0.5 * h.craving2


def response(h: pd.DataFrame) -> ArrayLike:
    return expit(0.2 + 0.5 * h.a1 - 0.5 * h.heavy1)


SCENARIOS = {
    "alcohol": Scenario(
        lambda h: 0.4 * h.craving1 + 0.3 * h.heavy1 - 0.5, lambda h: 0.5 * h.craving2 - 0.2 * h.heavy2 - 0.6
    ),
    "delayed": Scenario(lambda h: 0.3 * h.craving1 - 0.9, lambda h: 1.1 * h.a1 - 0.4 * h.heavy2 - 0.3),
    "responders": Scenario(lambda h: 0.4 - h.heavy1 / 2, lambda h: 0.9 - 0.7 * h.craving2, 0.4, response=response),
    "curved": Scenario(lambda h: 0.7 - h.craving1**2 / 2, lambda h: 1.4 * np.sin(1.5 * h.heavy2) - 0.3),
    "flat": Scenario(lambda h: 0.0, lambda h: 0.0),
    "capped": Scenario(strong_first, strong_second, harms={"nausea": NAUSEA}),
    "capped_rising": Scenario(strong_first, strong_second, harms={"nausea": RISING}),  # harm rises with benefit
    "capped_responders": Scenario(strong_first, strong_second, 0.4, response=response, harms={"nausea": NAUSEA}),
    "two_caps": Scenario(strong_first, strong_second, harms={"nausea": NAUSEA, "sedation": SEDATION}),
    # These three strain the promise: a rule that can only follow noise, a wrong harm model, and a handful of events.
    "capped_even": Scenario(lambda h: 0.6, lambda h: 0.6, harms={"nausea": EVEN}),
    "capped_curved": Scenario(strong_first, strong_second, harms={"nausea": EXTREMES}),
    "capped_rare": Scenario(strong_first, strong_second, harms={"seizure": RARE}),
}


def draw_patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """The baseline, and the luck that will shape each patient's course under either first treatment."""
    craving, heavy, craving_luck, heavy_luck = rng.standard_normal((4, n))
    baseline = {"craving1": 1 + craving, "heavy1": 1 + heavy, "age": rng.uniform(20, 70, n)}
    luck = {"craving_luck": craving_luck, "heavy_luck": heavy_luck, "response_luck": rng.random(n)}
    return pd.DataFrame(baseline | luck)


def course(scenario: Scenario, patients: pd.DataFrame, a1: ArrayLike) -> pd.DataFrame:
    """The patients' histories at the second decision, after this first treatment."""
    h = patients.assign(a1=a1)
    h["craving2"] = 0.6 * (1 + h.craving1) - 0.4 * h.a1 + h.craving_luck
    h["heavy2"] = 0.5 * (1 + h.heavy1 - h.a1) + h.heavy_luck
    h["rerandomised"] = (h.response_luck >= scenario.response(h)).astype(int)
    return h


def endpoint_means(scenario: Scenario, h: pd.DataFrame, a2: ArrayLike) -> Floats:
    """Patients by endpoints: the mean outcome, then the risk of each adverse event."""
    prognosis = 1 + 0.8 * h.craving1 - h.heavy1**2 / 2 + np.sin(h.age / 8) + 0.7 * h.craving_luck - h.heavy_luck / 2
    given = h.rerandomised * a2
    outcome = prognosis + h.a1 * scenario.effect1(h) + given * scenario.effect2(h)
    risks = [harm.base(h) + h.a1 * harm.added1(h) + given * harm.added2(h) for harm in scenario.harms.values()]
    return np.column_stack([outcome, *risks])


def simulate(scenario: Scenario, n: int, seed: int, confounding: float = 0.0) -> pd.DataFrame:
    """One trial. With `confounding`, craving shifts the log odds of each treatment by that much."""
    rng = np.random.default_rng(seed)

    def assign(probability: float, craving: pd.Series) -> pd.Series:
        return (rng.random(n) < expit(np.log(probability / (1 - probability)) + confounding * (craving - 1))).astype(
            int
        )

    patients = draw_patients(n, rng)
    h = course(scenario, patients, assign(scenario.probability1, patients.craving1))
    a2 = assign(scenario.probability2, h.craving2)
    means = endpoint_means(scenario, h, a2)
    events = {name: (rng.random(n) < risk).astype(int) for name, risk in zip(scenario.harms, means.T[1:], strict=True)}
    return h[[*BASELINE, "a1", *INTERIM, "rerandomised"]].assign(
        a2=a2.astype("Int64").where(h.rerandomised == 1), outcome=rng.normal(means[:, 0], NOISE), **events
    )


class Population:
    """Many patients, each with both possible courses. Effects are against never treating: the gain, then each risk."""

    def __init__(self, scenario: Scenario, n: int = 50_000) -> None:
        patients = draw_patients(n, np.random.default_rng(2**31))
        self.scenario = scenario
        self.courses = [course(scenario, patients, a1) for a1 in (0, 1)]
        means = np.array([[endpoint_means(scenario, h, a2) for a2 in (0, 1)] for h in self.courses])
        self.never = means[0, 0].mean(axis=0)  # the values of never treating
        self.first = means[1, 0] - means[0, 0]
        self.second = means[:, 1] - means[:, 0]  # by first treatment

    def effects(self, treat1: ArrayLike, treat2: ArrayLike) -> Floats:
        """`treat2` has a row for each first treatment. Both may be probabilities."""
        first = np.broadcast_to(treat1, len(self.first))[:, None]
        later = np.broadcast_to(treat2, self.second.shape[:2])[..., None] * self.second
        return np.asarray(np.mean(first * (self.first + later[1]) + (1 - first) * later[0], axis=0))

    def effects_of(self, policy: Policy) -> Floats:
        decisions = [policy.predict(h) for h in self.courses]
        treat2 = [frame["recommend_2"].fillna(0).to_numpy(float) for frame in decisions]
        return self.effects(decisions[0]["recommend_1"].to_numpy(float), treat2)

    def optimum(self, multipliers: ArrayLike = 0.0) -> Floats:
        """The effects of the policy with the highest gain − multipliers · added risks, by backward induction."""
        prices = np.append(1, -np.broadcast_to(multipliers, len(self.scenario.harms)))
        later = self.second @ prices
        advantage = self.first @ prices + np.maximum(later[1], 0) - np.maximum(later[0], 0)
        basis, solver = self.baseline_regression
        return self.effects(basis @ (solver @ advantage) > 0, later > 0)

    @cached_property
    def baseline_regression(self) -> tuple[Floats, Floats]:
        """Luck is not known at the first decision, so a polynomial in the baseline averages it out."""
        from sklearn.preprocessing import PolynomialFeatures, scale

        basis = PolynomialFeatures(5).fit_transform(scale(self.courses[0][BASELINE]))
        return basis, np.linalg.pinv(basis)

    @cached_property
    def best_gain(self) -> float:
        """The highest gain within the caps: the minimum of the Lagrangian dual."""
        from scipy.optimize import minimize

        caps = np.array([harm.cap for harm in self.scenario.harms.values()])
        if len(caps) == 0:
            return float(self.optimum()[0])

        def dual(multipliers: Floats) -> tuple[float, Floats]:
            effects = self.optimum(multipliers)
            return effects[0] + multipliers @ (caps - effects[1:]), caps - effects[1:]

        return float(minimize(dual, np.ones(len(caps)), jac=True, bounds=[(0, None)] * len(caps)).fun)

    def share(self, gain: float) -> float:
        """The poster's scale: 0 is randomised treatment and 1 the optimal policy."""
        randomised = self.effects(self.scenario.probability1, self.scenario.probability2)[0]
        return float((gain - randomised) / (self.best_gain - randomised)) if self.best_gain > 0 else float("nan")
