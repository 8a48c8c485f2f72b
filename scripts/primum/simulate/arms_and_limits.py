"""One decision among several arms, and caps of other kinds than an added risk over all patients."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from primum.simulate.distributions import AMOUNTS, COUNTS, normal
from primum.simulate.one_decision import Formulas, women
from primum.simulate.scenario import Give, Harm, Scenario, numbered


def doses(n: int, rng: Generator, give: Give) -> Formulas:
    """Three doses. Benefit levels off, the sooner where x1 is low; harm grows with the dose's square and with x2."""
    x = numbered(rng.standard_normal((n, 6)))
    dose = give(x, 0.25, 0.25, 0.25) / 3
    benefit = (0.5 + 1.5 * expit(1.5 * x.x1)) * dose / (dose + 0.15 + 0.6 * expit(1.5 * x.x1))
    return {"outcome": 0.6 * x.x3 + benefit, "harm": 0.03 + (0.1 * dose + 0.3 * dose**2) * expit(1.5 * x.x2)}


def drugs(n: int, rng: Generator, give: Give) -> Formulas:
    """A registry of three drugs, each best for someone. No one with kidney disease was ever given C."""
    x = numbered(rng.standard_normal((n, 5)))
    kidney = rng.random(n) < 0.2
    x["kidney_disease"] = np.where(kidney, "yes", "no")
    a = give(x, 0.15 + 0.2 * expit(x.x3), 0.3 - 0.15 * expit(x.x3), 0.25 * ~kidney)
    benefit = np.choose(a, [0, 0.3 + 0.5 * x.x1, 0.4 - 0.5 * x.x1, 0.9 + 0.3 * x.x4])
    added = np.choose(a, [0, 0.03, 0.16 * expit(2 * x.x2), 0.2 + 0.4 * kidney])
    return {"outcome": 0.7 * x.x3 + benefit, "harm": 0.04 + added}


def planted_arms(n: int, rng: Generator, give: Give) -> Formulas:
    """The best rule is a tree: B where x1 > 0.6, and otherwise A where x2 ≤ 0.5."""
    x = numbered(rng.random((n, 6)))
    a = give(x, 1 / 3, 1 / 3)
    benefit = np.choose(a, [0, np.where(x.x2 <= 0.5, 0.6, -0.5), np.where(x.x1 > 0.6, 1.3, -0.4)])
    return {"outcome": x.x3 + benefit, "harm": 0.04 + np.choose(a, [0, 0.03, np.where(x.x1 > 0.6, 0.06, 0.3)])}


def elderly(n: int, rng: Generator, give: Give) -> Formulas:
    """Benefit rises with severity and with age. Bleeds, and days in hospital, rise with frailty."""
    x = pd.DataFrame({"age": rng.integers(50, 90, n), "severity": rng.normal(0, 1, n), "frailty": rng.random(n)})
    x["pressure"], x["sodium"] = rng.normal(140, 15, n), rng.normal(139, 3, n)
    a = give(x, 0.5)
    return {
        "outcome": (x.pressure - 140) / 30 + a * (0.2 + 0.7 * expit(2 * x.severity) + 0.4 * (x.age >= 75)),
        "bleed": 0.03 + a * (0.01 + (0.3 + 0.15 * (x.age >= 75)) * x.frailty**2),
        "days": 2 + x.frailty + a * (0.2 + 4 * x.frailty**2),
    }


def ivf_doses(n: int, rng: Generator, give: Give) -> Formulas:
    """Oocytes level off with the dose, the sooner the higher the ovarian reserve, while the risk of OHSS climbs on."""
    x, reserve = women(n, rng)
    step, older, pcos = give(x, 1 / 3, 1 / 3), x.age_years - 34.5, x.pcos == "yes"
    first = 2.2 * expit(2 * (reserve + 1.8)) * expit(2.5 - older / 4 - reserve)
    second = 2.6 * expit(-2.5 * (reserve + 0.1)) - 0.4
    ohss = expit(0.8 * reserve + 0.5 * pcos - 4 + step * (0.9 + 0.4 * reserve + 0.3 * pcos))
    usual = np.exp(2.1 + 0.3 * reserve - older / 70)
    return {"outcome": usual + (step > 0) * first + (step > 1) * second, "ohss": ohss}


SCENARIOS = {
    "doses": Scenario(doses, normal(1), (Harm(0.07),), known=True, ordered=True),
    "drugs": Scenario(drugs, normal(1), (Harm(0.07),)),
    "drugs_no_cap": Scenario(drugs, normal(1)),
    "arm_budget": Scenario(drugs, normal(1), budget={"C": 0.2}),
    "planted_arms": Scenario(planted_arms, normal(0.7), (Harm(0.07),), known=True),
    "ivf_doses": Scenario(ivf_doses, COUNTS, (Harm(0.025, "ohss"),), known=True, ordered=True),
    "among_treated": Scenario(elderly, normal(1), (Harm(0.08, "bleed", among="treated"),), known=True),
    "among_elderly": Scenario(elderly, normal(1), (Harm(0.06, "bleed", among="age >= 75"),), known=True),
    "amount": Scenario(elderly, normal(1), (Harm(0.6, "days", AMOUNTS),), known=True),
}
