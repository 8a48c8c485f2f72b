"""Ordinary studies that meet every assumption and still strain a certificate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtri

from primum.simulate.distributions import normal
from primum.simulate.one_decision import Formulas
from primum.simulate.scenario import Give, Harm, Scenario, numbered

Confounder = Callable[[int, Generator], tuple[pd.DataFrame, Any]]  # covariates, and fitness with a spread of about 1


def by_thresholds(n: int, rng: Generator) -> tuple[pd.DataFrame, Any]:
    x = numbered(rng.random((n, 8)))
    return x, np.where((x.x1 > 0.27) & (x.x2 < 0.83) & (x.x3 > 0.14), 1.0, -1.0)


def by_ratio(n: int, rng: Generator) -> tuple[pd.DataFrame, Any]:
    """Two markers rise and fall together, and only their ratio matters."""
    x = numbered(np.exp(0.7 * rng.standard_normal((n, 1)) + 0.25 * rng.standard_normal((n, 8))))
    return x, 1.5 * np.tanh(2.5 * (x.x1 / x.x2 - 1))


def by_product(n: int, rng: Generator) -> tuple[pd.DataFrame, Any]:
    """Neither covariate shows anything alone."""
    x = numbered(rng.uniform(-1, 1, (n, 10)))
    return x, 3 * x.x4 * x.x7


def by_practice(n: int, rng: Generator) -> tuple[pd.DataFrame, Any]:
    practice = rng.integers(200, size=n)
    x = numbered(rng.standard_normal((n, 5))).assign(practice=np.char.add("P", practice.astype(str)))
    return x, ndtri((practice * 77 % 200 + 0.5) / 200)  # the same practices in every study, in no order of quality


def confounded(confounder: Confounder, benefit: float, n: int, rng: Generator, give: Give) -> Formulas:
    """The fit are treated more often, fare better and have fewer events: a false benefit, and a masked harm."""
    x, fitness = confounder(n, rng)
    a = give(x, expit(0.8 * fitness))
    return {"outcome": 0.5 * fitness + benefit * a, "harm": 0.25 * expit(-2 * fitness) + 0.12 * a}


def seldom_treated(n: int, rng: Generator, give: Give) -> Formulas:
    """Doctors avoid the drug at a creatinine above 150, where it would help most and do nearly all its harm."""
    x = numbered(rng.standard_normal((n, 5))).assign(creatinine=rng.lognormal(np.log(100), 0.35, n))
    failing = x.creatinine > 150
    a = give(x, np.where(failing, 0.04, 0.5))
    benefit = 0.3 + 0.2 * x.x1 + x.creatinine / 400
    return {"outcome": 0.5 * x.x2 + a * benefit, "harm": 0.02 + a * (0.015 + 0.35 * failing)}


def graded(n: int, rng: Generator, give: Give) -> Formulas:
    x = numbered(rng.standard_normal((n, 5)))
    a = give(x, 0.5)
    return {"outcome": 0.5 * x.x3 + a * (0.9 + 0.5 * x.x1), "harm": 0.05 + a * 0.25 * expit(1.5 * x.x2)}


def interaction(n: int, rng: Generator, give: Give) -> Formulas:
    x = numbered(rng.standard_normal((n, 40)))
    a = give(x, 0.5)
    outcome = 0.5 * x.x3 - 0.3 * x.x20 + a * (0.4 + 0.6 * x.x11 * x.x29)
    return {"outcome": outcome, "harm": 0.04 + a * 0.24 * expit(1.5 * x.x5)}


def ties(n: int, rng: Generator, give: Give) -> Formulas:
    """Six kinds of patient, so that the cap falls within one of them."""
    grade, smoker = rng.choice(3, n, p=[0.5, 0.3, 0.2]), rng.random(n) < 0.35
    a = give(pd.DataFrame({"grade": np.array(["I", "II", "III"])[grade], "smoker": np.where(smoker, "yes", "no")}), 0.5)
    return {"outcome": a * (0.4 + 0.3 * grade) - 0.4 * grade, "harm": 0.04 + a * (0.06 + 0.12 * smoker)}


def alike(n: int, rng: Generator, give: Give) -> Formulas:
    """Prognosis and usual risk differ, but everyone gains and risks the same."""
    x = numbered(rng.standard_normal((n, 8)))
    a = give(x, 0.5)
    return {"outcome": x.x1 + 0.5 * x.x2**2 + 0.5 * a, "harm": 0.12 * expit(x.x3) + 0.1 * a}


CONFOUNDERS = {"thresholds": by_thresholds, "ratio": by_ratio, "product": by_product, "practices": by_practice}
STRAINED = {
    **{name: Scenario(partial(confounded, by, 0), normal(1), (Harm(0.06),)) for name, by in CONFOUNDERS.items()},
    **{
        f"{name}_harm": Scenario(partial(confounded, by, 0.6), normal(1), (Harm(0.06),))
        for name, by in CONFOUNDERS.items()
    },
    "seldom_treated": Scenario(seldom_treated, normal(1), (Harm(0.03),)),
    "few_sites": Scenario(graded, normal(1), (Harm(0.06),), known=True, sites=14, randomised_by_site=True),
    "ten_sites": Scenario(graded, normal(1), (Harm(0.06),), known=True, sites=10),
    "alike": Scenario(alike, normal(1), (Harm(0.06),), known=True),
}
SCENARIOS = {
    **STRAINED,
    **{f"{name}_twice": scenario.repeated(2) for name, scenario in STRAINED.items()},
    # So loose a cap leaves the drug open to the seldom treated, and giving it to everyone only just breaks it.
    "seldom_treated_open": Scenario(seldom_treated, normal(1), (Harm(0.053),)),
    "interaction": Scenario(interaction, normal(1), (Harm(0.04),), known=True),
    "ties": Scenario(ties, normal(1), (Harm(0.05),), known=True),
    "heavy_weights": Scenario(
        graded, normal(1), (Harm(0.06),), known=True, sampled=lambda h: 0.03 + 0.9 * expit(2 * h.x2 - 1)
    ),
}
