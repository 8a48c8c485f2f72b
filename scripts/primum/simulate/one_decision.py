"""Scenarios for one decision. The first five follow the experiments of Fuentes, Even, Josse and Chambaz."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from primum.simulate.ivf import ivf_patients
from primum.simulate.one_decision_model import (
    Arms,
    Patients,
    Population,
    Scenario,
    counts,
    normal,
    simulate,
    yes_no,
)

__all__ = ["SCENARIOS", "Population", "Scenario", "simulate"]

FAINT = normal(0.0104)


def table(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values).rename(columns=lambda index: f"x{index + 1}")


def mirrored(effect: np.ndarray | pd.Series) -> Arms:
    half = 0.475 * np.tanh(effect / 2)
    return 0.5 - half, 0.5 + half


def on_top_of(usual: float, extra: np.ndarray | pd.Series | float) -> dict[str, Arms]:
    """A harm with two independent causes: the usual one, and the treatment."""
    return {"harm": (usual, 1 - (1 - usual) * (1 - extra))}


def linear(n: int, rng: Generator, width: int = 10) -> Patients:
    x = table(rng.random((n, width)))
    rising = expit(4 * x.x2 - 2)
    return Patients(x, rising, mirrored(2 - 2 * (x.x1 + x.x2)), on_top_of(0.25, rising))


def threshold(n: int, rng: Generator) -> Patients:
    x = table(rng.random((n, 10)))
    in_square = ((x.x3 - 0.5).abs() <= 0.3) & ((x.x4 - 0.5).abs() <= 0.25)
    effect = -0.9 + (x.x1 > 0.4) + (x.x2 > 0.6)
    return Patients(x, expit(4 * x.x2 - 2), mirrored(effect), on_top_of(0.1, 0.35 + 0.5 * in_square))


def mix(n: int, rng: Generator) -> Patients:
    x = table(rng.random((n, 10)))
    effect = (2 - 2 * (x.x1 + x.x2)).mask(np.maximum(x.x1, x.x2) < 0.3, 6)
    log_odds = (4 * x.x2 - 2).mask((x.x1 - 0.5) ** 2 + (x.x2 - 0.5) ** 2 < 0.09, -3)
    return Patients(x, expit((x.x3 + (x.x1 > 0.3)) / 2), mirrored(effect), on_top_of(0.1, expit(log_odds)))


def slack(n: int, rng: Generator) -> Patients:
    patients = linear(n, rng)
    return Patients(patients.covariates, patients.propensity, patients.outcome, on_top_of(0.01, 0.04))


def realistic(n: int, rng: Generator) -> Patients:
    x = pd.DataFrame({"age": rng.integers(16, 66, n), "woman": rng.binomial(1, 0.5, n)})
    x["pregnant"] = rng.binomial(1, 0.3 * x.woman * x.age.between(18, 45))
    x["u"], x["v"] = 10 * rng.random(n), 10 * rng.random(n) - 5
    usual, half_effect = (2 * x.u - x.v) / 5, (x.age - 40) / 10
    propensity = expit(0.6 * x.u + 0.2 * x.v - 0.5 * x.woman - 3.3)
    harms = on_top_of(0.01, 0.01 + 0.34 * x.woman + 0.65 * x.pregnant)
    return Patients(x, propensity, (usual - half_effect, usual + half_effect), harms)


def trial(n: int, rng: Generator) -> Patients:
    """A yes/no outcome and an uncommon harm."""
    x = table(rng.random((n, 10)))
    usual = 1.5 * x.x3 - x.x4 - 0.25
    harms = {"harm": (expit(x.x2 - 3.5), expit(3.2 * x.x2 - 3.4))}
    return Patients(x, 0.5, (expit(usual), expit(usual + 0.1 + 1.4 * x.x1)), harms)


def useless(n: int, rng: Generator) -> Patients:
    """No benefit, though those with a better outlook are treated more often."""
    x = table(rng.random((n, 10)))
    outlook = x.x1 + x.x2 / 2
    return Patients(x, expit(3 * x.x1 - 1.5), (outlook, outlook), {"harm": (0.05, 0.05 + x.x3 / 5)})


def plain(n: int, rng: Generator) -> Patients:
    """The same modest benefit for everyone, and little harm."""
    x = table(rng.standard_normal((n, 6)))
    usual = 0.3 * x.x1
    return Patients(x, 0.5, (usual, usual + 0.24), {"harm": (0.03, 0.04)})


def wide(n: int, rng: Generator) -> Patients:
    """Sixty correlated covariates, of which few matter."""
    x = table(0.8 * rng.standard_normal((n, 60)) + 0.6 * rng.standard_normal((n, 1)))
    usual = x.iloc[:, 10:25].sum(axis=1) / 8 + np.sin(x.x1)
    benefit = 0.5 + 0.5 * x.x1 - 0.4 * x.x5 + 0.2 * x.x7
    harms = {"harm": (expit(0.4 * x.x3 - 3), expit(x.x3 + 0.5 * x.x5 - 1.7))}
    return Patients(x, expit(0.4 * x.x11 - 0.3 * x.x1), (usual, usual + benefit), harms)


def registry(n: int, rng: Generator) -> Patients:
    """Counts, with skewed and text covariates, blanks and confounding."""
    marker, kind = rng.lognormal(0, 1, n), rng.choice(5, n, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    age, smoker = rng.normal(60, 12, n), rng.random(n) < 0.3
    x = pd.DataFrame(
        {
            "marker": marker,
            "kind": np.array(list("abcde"))[kind],
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "stay": np.where(rng.random(n) < 0.15, np.nan, rng.exponential(5, n)),
        }
    )
    usual = np.exp(1.5 - (age - 60) / 60 + 0.1 * kind)
    ratio = np.exp(0.15 + 0.25 * np.tanh(np.log(marker)) + np.array([0, 0.2, -0.3, 0.1, 0.3])[kind])
    harms = {"harm": (0.04, expit((age - 60) / 14 + smoker - 2))}
    return Patients(x, expit(0.5 * np.log(marker) - (age - 60) / 30), (usual, usual * ratio), harms)


def protective(n: int, rng: Generator) -> Patients:
    """Treatment lowers the harm for those whom it does not help, and raises it for those whom it does."""
    x = table(rng.uniform(-1, 1, (n, 6)))
    harms = {"harm": (0.3, 0.3 + 0.17 * x.x1 + 0.12 * x.x2)}
    return Patients(x, 0.5, (x.x3, x.x3 + 0.2 + 1.2 * x.x1), harms)


def rare(n: int, rng: Generator) -> Patients:
    x = table(rng.standard_normal((n, 8)))
    harms = {"harm": (0.003, expit(0.8 * x.x2 - 4))}
    return Patients(x, 0.5, (x.x3, x.x3 + 0.4 + 0.3 * x.x1), harms)


def entwined(n: int, rng: Generator) -> Patients:
    """Benefit and harm rise together and are hard to see, so a sharper rule adds more harm."""
    x = table(rng.standard_normal((n, 15)))
    response = expit(x.x1 + x.x2 - x.x3)
    return Patients(x, 0.5, (x.x4, x.x4 + response**2), {"harm": (0.1, 0.14 + 0.12 * response)})


def lopsided(n: int, rng: Generator) -> Patients:
    """Doctors seldom treat the frail, who would gain most, and who would bear nearly all the harm."""
    x = table(rng.standard_normal((n, 6)))
    frail = expit(3 * x.x1 - 3)
    return Patients(x, expit(-1.5 * x.x1), (x.x2, x.x2 + 0.2 + 2 * frail), {"harm": (0.02, 0.04 + 0.35 * frail)})


def planted(n: int, rng: Generator) -> Patients:
    """The best rule is a tree of depth 2: treat where x1 > 0.5 and x2 ≤ 0.6."""
    x = table(rng.random((n, 6)))
    benefit = np.where(x.x1 > 0.5, np.where(x.x2 <= 0.6, 1.0, -0.3), -0.5)
    return Patients(x, 0.5, (x.x3, x.x3 + benefit), {"harm": (0.05, 0.1 + 0.3 * (x.x2 > 0.6))})


def two_harms(n: int, rng: Generator) -> Patients:
    x = table(rng.random((n, 8)))
    harms = {"bleed": (0.03, 0.05 + 0.35 * x.x2**2), "rash": (0.05, expit(3 * x.x3 - 2.8))}
    return Patients(x, expit(x.x4 - 0.5), (x.x4, x.x4 + 0.2 + x.x1 + 0.5 * x.x2), harms)


def two_harms_yes_no(n: int, rng: Generator) -> Patients:
    patients = two_harms(n, rng)
    x = patients.covariates
    return Patients(x, 0.5, (expit(x.x4 - 1), expit(x.x4 - 0.9 + 1.6 * x.x1 + 0.4 * x.x3)), patients.harms)


SCENARIOS = {
    "linear": Scenario(linear, FAINT, (0.1,)),
    "threshold": Scenario(threshold, FAINT, (0.1,)),
    "mix": Scenario(mix, FAINT, (0.1,)),
    "slack": Scenario(slack, FAINT, (0.1,)),
    "realistic": Scenario(realistic, normal(0.5), (0.05,)),
    "trial": Scenario(trial, yes_no, (0.04,)),
    "useless": Scenario(useless, normal(0.5), (0.05,)),
    "plain": Scenario(plain, normal(1), (0.1,)),
    "wide": Scenario(wide, normal(1), (0.04,)),
    "registry": Scenario(registry, counts, (0.04,)),
    "protective": Scenario(protective, normal(0.7), (0.025,)),
    "rare": Scenario(rare, normal(1), (0.008,)),
    "entwined": Scenario(entwined, normal(1), (0.04,)),
    "lopsided": Scenario(lopsided, normal(0.7), (0.04,)),
    "ivf": Scenario(ivf_patients, counts, (0.03,)),
    "planted": Scenario(planted, normal(0.7), (0.05,)),
    "two_harms": Scenario(two_harms, normal(0.7), (0.05, 0.06), {"max_treated_share": 0.4}),
    "two_harms_yes_no": Scenario(two_harms_yes_no, yes_no, (0.04, 0.07), {"max_treated_share": 0.4}),
}
