"""Scenarios for one decision. The first five follow the experiments of Fuentes, Even, Josse and Chambaz."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from primum.simulate.distributions import COUNTS, YES_NO, normal, risk_by, survival_to
from primum.simulate.scenario import Give, Harm, Scenario, numbered

FAINT = normal(0.0104)
Formulas = dict[str, Any]


def mirrored(treated: Any, effect: Any) -> Any:
    return 0.5 + (2 * treated - 1) * 0.475 * np.tanh(effect / 2)


def either(usual: float, extra: Any) -> Any:
    """The risk of a harm with two independent causes."""
    return 1 - (1 - usual) * (1 - extra)


def linear(n: int, rng: Generator, give: Give, width: int = 10, slack: bool = False) -> Formulas:
    x = numbered(rng.random((n, width)))
    rising = expit(4 * x.x2 - 2)
    a = give(x, rising)
    harm = either(0.01, 0.04 * a) if slack else either(0.25, a * rising)
    return {"outcome": mirrored(a, 2 - 2 * (x.x1 + x.x2)), "harm": harm}


def threshold(n: int, rng: Generator, give: Give) -> Formulas:
    x = numbered(rng.random((n, 10)))
    a = give(x, expit(4 * x.x2 - 2))
    in_square = ((x.x3 - 0.5).abs() <= 0.3) & ((x.x4 - 0.5).abs() <= 0.25)
    effect = -0.9 + (x.x1 > 0.4) + (x.x2 > 0.6)
    return {"outcome": mirrored(a, effect), "harm": either(0.1, a * (0.35 + 0.5 * in_square))}


def mix(n: int, rng: Generator, give: Give) -> Formulas:
    x = numbered(rng.random((n, 10)))
    a = give(x, expit((x.x3 + (x.x1 > 0.3)) / 2))
    effect = (2 - 2 * (x.x1 + x.x2)).mask(np.maximum(x.x1, x.x2) < 0.3, 6)
    log_odds = (4 * x.x2 - 2).mask((x.x1 - 0.5) ** 2 + (x.x2 - 0.5) ** 2 < 0.09, -3)
    return {"outcome": mirrored(a, effect), "harm": either(0.1, a * expit(log_odds))}


def realistic(n: int, rng: Generator, give: Give) -> Formulas:
    x = pd.DataFrame({"age": rng.integers(16, 66, n), "woman": rng.binomial(1, 0.5, n)})
    x["pregnant"] = rng.binomial(1, 0.3 * x.woman * x.age.between(18, 45))
    x["u"], x["v"] = 10 * rng.random(n), 10 * rng.random(n) - 5
    a = give(x, expit(0.6 * x.u + 0.2 * x.v - 0.5 * x.woman - 3.3))
    outcome = (2 * x.u - x.v) / 5 + (2 * a - 1) * (x.age - 40) / 10
    return {"outcome": outcome, "harm": either(0.01, a * (0.01 + 0.34 * x.woman + 0.65 * x.pregnant))}


def trial(n: int, rng: Generator, give: Give) -> Formulas:
    """A yes/no outcome and an uncommon harm."""
    x = numbered(rng.random((n, 10)))
    a = give(x, 0.5)
    outcome = expit(1.5 * x.x3 - x.x4 - 0.25 + a * (0.1 + 1.4 * x.x1))
    return {"outcome": outcome, "harm": expit(x.x2 - 3.5 + a * (2.2 * x.x2 + 0.1))}


def useless(n: int, rng: Generator, give: Give) -> Formulas:
    """No benefit, though those with a better prognosis are treated more often."""
    x = numbered(rng.random((n, 10)))
    a = give(x, expit(3 * x.x1 - 1.5))
    return {"outcome": x.x1 + x.x2 / 2, "harm": 0.05 + a * x.x3 / 5}


def plain(n: int, rng: Generator, give: Give) -> Formulas:
    """The same modest benefit for everyone, and little harm."""
    x = numbered(rng.standard_normal((n, 6)))
    a = give(x, 0.5)
    return {"outcome": 0.3 * x.x1 + 0.24 * a, "harm": 0.03 + 0.01 * a}


def wide(n: int, rng: Generator, give: Give) -> Formulas:
    """Sixty correlated covariates, of which few matter."""
    x = numbered(0.8 * rng.standard_normal((n, 60)) + 0.6 * rng.standard_normal((n, 1)))
    a = give(x, expit(0.4 * x.x11 - 0.3 * x.x1))
    usual = x.iloc[:, 10:25].sum(axis=1) / 8 + np.sin(x.x1)
    benefit = 0.5 + 0.5 * x.x1 - 0.4 * x.x5 + 0.2 * x.x7
    return {"outcome": usual + a * benefit, "harm": expit(np.where(a, x.x3 + 0.5 * x.x5 - 1.7, 0.4 * x.x3 - 3))}


def registry(n: int, rng: Generator, give: Give) -> Formulas:
    """Counts, with skewed and text covariates, blanks and confounding."""
    marker, kind = rng.lognormal(0, 1, n), rng.choice(5, n, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    age, smoker = rng.normal(60, 12, n), rng.random(n) < 0.3
    x = pd.DataFrame({"marker": marker, "kind": np.array(list("abcde"))[kind], "age": age})
    x["smoker"] = np.where(smoker, "yes", "no")
    x["stay"] = np.where(rng.random(n) < 0.15, np.nan, rng.exponential(5, n))
    a = give(x, expit(0.5 * np.log(marker) - (age - 60) / 30))
    log_ratio = 0.15 + 0.25 * np.tanh(np.log(marker)) + np.array([0, 0.2, -0.3, 0.1, 0.3])[kind]
    outcome = np.exp(1.5 - (age - 60) / 60 + 0.1 * kind + a * log_ratio)
    return {"outcome": outcome, "harm": np.where(a, expit((age - 60) / 14 + smoker - 2), 0.04)}


def protective(n: int, rng: Generator, give: Give) -> Formulas:
    """Treatment lowers the harm for those whom it does not help, and raises it for those whom it does."""
    x = numbered(rng.uniform(-1, 1, (n, 6)))
    a = give(x, 0.5)
    return {"outcome": x.x3 + a * (0.2 + 1.2 * x.x1), "harm": 0.3 + a * (0.17 * x.x1 + 0.12 * x.x2)}


def rare(n: int, rng: Generator, give: Give) -> Formulas:
    x = numbered(rng.standard_normal((n, 8)))
    a = give(x, 0.5)
    return {"outcome": x.x3 + a * (0.4 + 0.3 * x.x1), "harm": np.where(a, expit(0.8 * x.x2 - 4), 0.003)}


def entwined(n: int, rng: Generator, give: Give) -> Formulas:
    """Benefit and harm rise together and are hard to see, so a sharper rule adds more harm."""
    x = numbered(rng.standard_normal((n, 15)))
    a, response = give(x, 0.5), expit(x.x1 + x.x2 - x.x3)
    return {"outcome": x.x4 + a * response**2, "harm": 0.1 + a * (0.04 + 0.12 * response)}


def lopsided(n: int, rng: Generator, give: Give) -> Formulas:
    """Doctors seldom treat the frail, who would gain most, and who would bear nearly all the harm."""
    x = numbered(rng.standard_normal((n, 6)))
    a, frail = give(x, expit(-1.5 * x.x1)), expit(3 * x.x1 - 3)
    return {"outcome": x.x2 + a * (0.2 + 2 * frail), "harm": 0.02 + a * (0.02 + 0.35 * frail)}


def planted(n: int, rng: Generator, give: Give) -> Formulas:
    """The best rule is a tree of depth 2: treat where x1 > 0.5 and x2 ≤ 0.6."""
    x = numbered(rng.random((n, 6)))
    a = give(x, 0.5)
    benefit = np.where(x.x1 > 0.5, np.where(x.x2 <= 0.6, 1.0, -0.3), -0.5)
    return {"outcome": x.x3 + a * benefit, "harm": 0.05 + a * (0.05 + 0.3 * (x.x2 > 0.6))}


def two_harms(n: int, rng: Generator, give: Give, yes_no: bool = False) -> Formulas:
    x = numbered(rng.random((n, 8)))
    a = give(x, 0.5 if yes_no else expit(x.x4 - 0.5))
    success = expit(x.x4 - 1 + a * (0.1 + 1.6 * x.x1 + 0.4 * x.x3))
    return {
        "outcome": success if yes_no else x.x4 + a * (0.2 + x.x1 + 0.5 * x.x2),
        "bleed": 0.03 + a * (0.02 + 0.35 * x.x2**2),
        "rash": np.where(a, expit(3 * x.x3 - 2.8), 0.05),
    }


def survival(n: int, rng: Generator, give: Give) -> Formulas:
    """Hazards a month, of relapse and of a toxicity."""
    x = numbered(rng.standard_normal((n, 6)))
    a = give(x, 0.5)
    return {
        "outcome": 0.03 * np.exp(0.5 * x.x3 - a * expit(2 * x.x1)),
        "harm": 0.002 + a * 0.012 * expit(1.5 * x.x2),
    }


def women(n: int, rng: Generator) -> tuple[pd.DataFrame, Any]:
    """Women about to have IVF, and their ovarian reserve as AMH shows it, in standard deviations."""
    age = np.clip(rng.normal(34.5, 4.2, n), 21, 44).round()
    pcos = rng.random(n) < 0.14
    reserve = 0.85 * rng.standard_normal(n) - (age - 34.5) / 9 + 1.1 * pcos - 0.15
    amh = np.exp(0.9 + 0.65 * reserve).round(1).clip(0.1)
    bmi = rng.lognormal(np.log(24.5), 0.15, n).round(1)
    covariates = {
        "age_years": age.astype(int),
        "amh_ng_ml": amh,
        "antral_follicle_count": rng.poisson(np.exp(2.55 + 0.35 * reserve)),
        "bmi_kg_m2": np.where(rng.random(n) < 0.04, np.nan, bmi),
        "pcos": np.where(pcos, "yes", "no"),
        "infertility_cause": rng.choice(["male factor", "unexplained", "tubal", "endometriosis"], n),
    }
    return pd.DataFrame(covariates), (np.log(amh) - 0.9) / 0.65


def ivf(n: int, rng: Generator, give: Give) -> Formulas:
    """The higher dose yields more oocytes, most at a middling ovarian reserve; a high reserve risks OHSS."""
    x, reserve = women(n, rng)
    a, older, pcos = give(x, 0.5), x.age_years - 34.5, x.pcos == "yes"
    extra = 4 * expit(2.5 * (reserve + 1)) * expit(1.4 - older / 3 - reserve / 2) - 0.3
    ohss = expit(np.where(a, 1.5 * reserve + 0.9 * pcos - 2.5, 0.7 * reserve + 0.5 * pcos - 3.9))
    return {"outcome": np.exp(2.1 + 0.3 * reserve - older / 70) + a * extra, "ohss": ohss}


TRIAL = Scenario(trial, YES_NO, (Harm(0.04),))
# Treated patients who stand to gain, or to be harmed, are the likeliest to have that endpoint missing.
BLANKS = {
    "outcome": lambda h: expit(2 * h.treated * (h.x1 + h.x3 - 1) - 1.3),
    "harm": lambda h: expit(2 * h.treated * (2 * h.x2 - 1) - 1.3),
}

SCENARIOS = {
    "linear": Scenario(linear, FAINT, (Harm(0.1),)),
    "threshold": Scenario(threshold, FAINT, (Harm(0.1),)),
    "mix": Scenario(mix, FAINT, (Harm(0.1),)),
    "slack": Scenario(partial(linear, slack=True), FAINT, (Harm(0.1),)),
    "realistic": Scenario(realistic, normal(0.5), (Harm(0.05),)),
    "trial": TRIAL,
    "useless": Scenario(useless, normal(0.5), (Harm(0.05),)),
    "plain": Scenario(plain, normal(1), (Harm(0.1),)),
    "wide": Scenario(wide, normal(1), (Harm(0.04),)),
    "registry": Scenario(registry, COUNTS, (Harm(0.04),)),
    "protective": Scenario(protective, normal(0.7), (Harm(0.025),)),
    "rare": Scenario(rare, normal(1), (Harm(0.008),)),
    "entwined": Scenario(entwined, normal(1), (Harm(0.04),)),
    "lopsided": Scenario(lopsided, normal(0.7), (Harm(0.04),)),
    "ivf": Scenario(ivf, COUNTS, (Harm(0.03, "ohss"),)),
    "planted": Scenario(planted, normal(0.7), (Harm(0.05),)),
    "two_harms": Scenario(two_harms, normal(0.7), (Harm(0.05, "bleed"), Harm(0.06, "rash")), 0.4, patients=6000),
    "two_harms_yes_no": Scenario(
        partial(two_harms, yes_no=True), YES_NO, (Harm(0.04, "bleed"), Harm(0.07, "rash")), 0.4, patients=6000
    ),
    "survival": Scenario(
        survival,
        survival_to(36),
        (Harm(0.05, distribution=risk_by(24)),),
        known=True,
        dropout=lambda h: 0.012 * np.exp(0.4 * h.x3 + 0.4 * h.treated),
    ),
    "trial_blanks": replace(TRIAL, blank=BLANKS),
    "trial_20_sites": replace(TRIAL, sites=20),
    "trial_200_sites": replace(TRIAL, sites=200),
    "trial_weights": replace(TRIAL, sampled=lambda h: np.where(h.x2 > 0.5, 1 / 3, 1)),
}
