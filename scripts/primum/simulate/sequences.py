"""Scenarios with several decisions. Most are two-stage trials of treatment for alcohol dependence."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit

from primum.simulate.distributions import normal
from primum.simulate.one_decision import Formulas, planted
from primum.simulate.scenario import Formula, Give, Harm, Scenario

BASELINE = ["craving1", "heavy1", "age"]
INTERIM = ["craving2", "heavy2"]


@dataclass(frozen=True)
class Drinkers:
    """A world. The formulas read the history, and those for risks the second treatment too."""

    effect1: Formula  # of the first treatment, with no second
    effect2: Formula
    risks: Mapping[str, Formula] = field(default_factory=dict)
    probability1: float = 0.5
    response: Formula = lambda h: 0.0  # the chance to respond, and so not to be randomised again
    confounding: float = 0.0  # how far craving shifts the log odds of each treatment
    extra_noise: Formula | None = None  # its standard deviation

    def __call__(self, n: int, rng: Generator, give: Give) -> Formulas:
        craving, heavy, craving_luck, heavy_luck = rng.standard_normal((4, n))
        h = pd.DataFrame({"craving1": 1 + craving, "heavy1": 1 + heavy, "age": rng.uniform(20, 70, n)})
        response_luck = rng.random(n)
        h["a1"] = give(h[BASELINE], expit(logit(self.probability1) + self.confounding * craving))
        h["craving2"] = 0.6 * (1 + h.craving1) - 0.4 * h.a1 + craving_luck
        h["heavy2"] = 0.5 * (1 + h.heavy1 - h.a1) + heavy_luck
        h["a2"] = give(h[INTERIM], expit(self.confounding * (h.craving2 - 1)), due=response_luck >= self.response(h))
        prognosis = 1 + 0.8 * h.craving1 - h.heavy1**2 / 2 + np.sin(h.age / 8) + 0.7 * craving_luck - heavy_luck / 2
        noise = rng.normal(0, self.extra_noise(h)) if self.extra_noise else 0
        outcome = prognosis + h.a1 * self.effect1(h) + h.a2 * self.effect2(h) + noise
        return {"outcome": outcome} | {name: risk(h) for name, risk in self.risks.items()}


def smart(world: Drinkers) -> Scenario:
    return Scenario(world, normal(1.5), known=not world.confounding, patients=500)


def capped(world: Drinkers, **harms: tuple[float, Formula]) -> Scenario:
    scenario = smart(replace(world, risks={name: risk for name, (_, risk) in harms.items()}))
    return replace(scenario, harms=tuple(Harm(cap, name) for name, (cap, _) in harms.items()), patients=2000)


def response(h: pd.DataFrame) -> Any:
    return expit(0.2 + 0.5 * h.a1 - 0.5 * h.heavy1)


def blank(h: pd.DataFrame) -> Any:
    """About a quarter are missing, most of all among treated patients with strong craving."""
    return expit(-1.6 + 0.5 * h.a1 + 0.6 * (h.craving2 - 1) * (0.5 + h.a2.astype(float)))


def pain_clinic(n: int, rng: Generator, give: Give) -> Formulas:
    """Three visits with three arms each. A suits those in much pain and B the stiff; B also upsets the stomach."""
    pain, outcome, harm = rng.standard_normal(n), np.zeros(n), 0.04
    for visit in (1, 2, 3):
        stiffness, luck = rng.standard_normal((2, n))
        a = give(pd.DataFrame({f"pain{visit}": pain, f"stiffness{visit}": stiffness}), 1 / 3, 1 / 3)
        outcome = outcome - 0.4 * luck + np.choose(a, [0, 0.1 + 0.6 * pain, 0.3 + 0.5 * stiffness])
        harm = harm + np.choose(a, [0, 0.03, 0.2 * expit(pain)])
        pain = 0.6 * pain - 0.3 * (a > 0) + 0.8 * luck
    return {"outcome": outcome, "harm": harm}


ALCOHOL = Drinkers(lambda h: 0.4 * h.craving1 + 0.3 * h.heavy1 - 0.5, lambda h: 0.5 * h.craving2 - 0.2 * h.heavy2 - 0.6)
STRONG = Drinkers(lambda h: 0.3 + 0.5 * h.craving1, lambda h: 0.2 + 0.5 * h.craving2)
NAUSEA = 0.1, lambda h: 0.05 + 0.2 * h.a1 * expit((h.age - 45) / 8) + 0.2 * h.a2 * expit(h.heavy2 - 1)
SEDATION = 0.09, lambda h: 0.03 + 0.03 * h.a1 + 0.25 * h.a2 * expit(h.craving2 - 1)
RISING = 0.1, lambda h: 0.04 + 0.2 * h.a1 * expit(h.craving1 - 1) + 0.2 * h.a2 * expit(h.craving2 - 1)
EVEN = 0.1, lambda h: 0.15 + 0.1 * h.a1 + 0.1 * h.a2
EXTREMES = 0.1, lambda h: 0.03 + 0.3 * h.a1 * (abs(h.craving1 - 1) > 1) + 0.3 * h.a2 * (abs(h.heavy2) > 1.5)
RARE = 0.015, lambda h: 0.002 + 0.03 * h.a1 * expit(h.craving1 - 1) + 0.015 * h.a2
CAPPED = capped(STRONG, nausea=NAUSEA)

SCENARIOS = {
    "alcohol": smart(ALCOHOL),
    "delayed": smart(Drinkers(lambda h: 0.3 * h.craving1 - 0.9, lambda h: 1.1 * h.a1 - 0.4 * h.heavy2 - 0.3)),
    "responders": smart(
        Drinkers(lambda h: 0.4 - h.heavy1 / 2, lambda h: 0.9 - 0.7 * h.craving2, probability1=0.4, response=response)
    ),
    "curved": smart(Drinkers(lambda h: 0.7 - h.craving1**2 / 2, lambda h: 1.4 * np.sin(1.5 * h.heavy2) - 0.3)),
    "flat": smart(Drinkers(lambda h: 0.0, lambda h: 0.0)),
    "capped": CAPPED,
    "capped_rising": capped(STRONG, nausea=RISING),  # harm rises with benefit
    "capped_responders": capped(replace(STRONG, probability1=0.4, response=response), nausea=NAUSEA),
    "two_caps": capped(STRONG, nausea=NAUSEA, sedation=SEDATION),
    # These three strain the promise: a rule that can only follow noise, a wrong harm model, and a handful of events.
    "capped_even": capped(Drinkers(lambda h: 0.6, lambda h: 0.6), nausea=EVEN),
    "capped_curved": capped(STRONG, nausea=EXTREMES),
    "capped_rare": capped(STRONG, seizure=RARE),
    # Data as they really come. The truth is that of `capped`.
    "capped_confounded": capped(replace(STRONG, confounding=0.6), nausea=NAUSEA),
    "capped_uneven_noise": capped(replace(STRONG, extra_noise=lambda h: 5 * expit((h.age - 50) / 4)), nausea=NAUSEA),
    "capped_blanks": replace(CAPPED, blank={"outcome": blank, "nausea": blank}),
    "capped_20_sites": replace(CAPPED, sites=20),
    "capped_200_sites": replace(CAPPED, sites=200),
    "capped_weights": replace(CAPPED, sampled=lambda h: np.where(h.craving1 > 1, 1, 1 / 3)),
    "planted_twice": Scenario(planted, normal(0.7), (Harm(0.05),), known=True).repeated(2),
    "pain_clinic": Scenario(pain_clinic, normal(1), known=True),
    "pain_clinic_capped": Scenario(pain_clinic, normal(1), (Harm(0.12),), known=True, patients=6000),
}
