"""How well the learners rank patients, beside plain scikit-learn parts. Prints the table in docs/models.md.

    python benchmarks/learners.py [--studies 20]

A study is scored by the true gain of the plug-in rule, at the price that spends the cap exactly, over the best gain.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.preprocessing import SplineTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from primum.data.sampling import Sampling
from primum.estimate.learners import Covariates, predict_arms

NEW_PATIENTS = 4000


@dataclass(frozen=True)
class World:
    means: Callable  # from features by patients to the outcome's and the harm's mean, each by arm
    patients: int
    cap: float
    features: int = 10
    noise: float | None = 1.0  # None: the outcome is yes/no
    correlation: float = 0.0
    ordered: bool = False


def small(x):
    base = 0.6 * x[0] - 0.3 * x[1]
    return expit([base, base + 0.8 + 0.4 * x[2]]), expit([-3 + 0.2 * x[3], -1.9 + 0.8 * x[3]])


def frail(x):
    """One score drives the prognosis and the harm, and the effect is constant in log odds."""
    score = 0.5 * x[0] + 0.4 * x[1] + 0.3 * x[2] + 0.2 * x[3]
    return expit([-score, 0.7 - score]), expit([-2.9 + score, -1.9 + score])


def diffuse(x):
    slopes = np.cos(np.arange(len(x)))
    base = 0.3 * np.roll(slopes, 2) @ x
    return [base, base + 0.4 + 0.12 * slopes @ x], expit([-3 + 0 * base, -1.8 + 0.15 * np.roll(slopes, 4) @ x])


def product(x):
    return [x[2], x[2] + 0.3 + 0.5 * x[0] * x[1]], expit([-3 + 0 * x[3], -1.8 + 0.5 * x[3]])


def steps(x):
    gain = 0.1 + 0.9 * (x[0] > 0.3) * (x[1] < 0.5)
    return [x[2], x[2] + gain], [0.04 + 0 * gain, 0.08 + 0.35 * (x[3] > 0.6) * (x[4] > -0.5)]


def curves(x):
    base = np.sin(2 * x[2]) + np.abs(x[3])
    return [base, base + 0.9 * np.exp(-(x[0] ** 2))], expit([-3 + 0 * base, -2.4 + 0.5 * x[1] ** 2])


def rough(x):
    """Only the prognosis is far from linear, which must not leak into the effect."""
    base = 2 * (x[2] > 0) * (x[3] > 0) + x[4] / (1 + x[5] ** 2)
    return [base, base + 0.4 + 0.2 * x[0]], expit([-3 + 0 * base, -1.8 + 0.5 * x[1]])


def doses(x):
    """The best dose is in the middle, and moves with a covariate."""
    dose = np.linspace(0, 1, 6)[:, None]
    return x[2] + dose * (2 + 0.5 * x[0]) - 1.5 * dose**2, expit(-3.2 + dose * (1.8 + 0.7 * x[1]))


def drugs(x):
    effects = [0 * x[0], 0.3 + 0.3 * x[0], 0.4 - 0.3 * x[1], 0.1 + 0 * x[0]]
    return x[2] + np.array(effects), expit([-3 + 0 * x[0], -2.4 + 0 * x[0], -1.8 + 0.7 * x[3], -2.8 + 0 * x[0]])


def winner(x):
    effects = np.array([0, 0.1, 0, 0.5, 0.2, 0.1, 0, 0.15])[:, None]
    return 0.5 * x[0] + effects, np.full((8, x.shape[1]), 0.06)


WORLDS = {
    "small": World(small, 320, 0.04, noise=None),
    "frail": World(frail, 500, 0.03, features=15, noise=None, correlation=0.4),
    "diffuse": World(diffuse, 1500, 0.04, features=20, correlation=0.6),
    "product": World(product, 2400, 0.04, features=40),
    "steps": World(steps, 2400, 0.025),
    "curves": World(curves, 2400, 0.025),
    "rough": World(rough, 2400, 0.04, noise=0.5),
    "doses": World(doses, 2400, 0.04, ordered=True),
    "drugs": World(drugs, 2400, 0.04),
    "winner": World(winner, 2000, 0.05),
}


def built_in(x, arm, arms, y, train, ordered):
    return predict_arms(Covariates(x, 0), arm, arms, y, train, Sampling(np.ones(len(y))), ordered=ordered)


def plain(x, arm, arms, y, train, ordered, splines=False):
    """One cross-validated penalty on the terms and their products with each arm."""
    z = StandardScaler().fit_transform(SplineTransformer(n_knots=3).fit_transform(x) if splines else x)

    def design(arm):
        codes = [(arm == other)[:, None] - 1 / arms for other in range(1, arms)]
        return np.column_stack([z, *(10 * code for code in codes), *(z * code for code in codes)])

    binary = np.isin(y, (0, 1)).all()
    model = RidgeCV(np.logspace(0, 4, 9))
    if binary:
        model = LogisticRegressionCV(
            Cs=np.logspace(-3, 0, 7), l1_ratios=(0,), scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
        )
    model.fit(design(arm)[train], y[train])
    designs = (design(np.full(len(y), each)) for each in range(arms))
    return np.array([model.predict_proba(each)[:, 1] if binary else model.predict(each) for each in designs])


def gain_at_cap(outcome, harm, true_outcome, true_harm, cap):
    def effects(price):
        own = (outcome - price * harm).argmax(axis=0), np.arange(outcome.shape[1])
        return np.mean(true_outcome[own] - true_outcome[0]), np.mean(true_harm[own] - true_harm[0])

    low, high = 1e-4, 1e4
    for _ in range(25):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if effects(middle)[1] > cap else (low, middle)
    gains, risks = zip(effects(high), effects(low), strict=True)
    return np.interp(cap, risks, gains)  # tied patients are split at random


def study(world, learner, seed):
    """The share of the best gain, and the CPU time of both fits."""
    rng = np.random.default_rng(seed)
    n = world.patients + NEW_PATIENTS
    x = np.sqrt(1 - world.correlation) * rng.standard_normal((n, world.features))
    x += np.sqrt(world.correlation) * rng.standard_normal((n, 1))
    outcome, harm = map(np.array, world.means(x.T))
    arm, train = rng.integers(len(outcome), size=n), np.arange(n) < world.patients
    mean, risk = outcome[arm, np.arange(n)], harm[arm, np.arange(n)]
    seen = rng.binomial(1, mean) if world.noise is None else rng.normal(mean, world.noise), rng.binomial(1, risk)
    start = time.process_time()
    fitted = [learner(x, arm, len(outcome), y.astype(float), train, world.ordered)[:, ~train] for y in seen]
    seconds = time.process_time() - start
    truth = outcome[:, ~train], harm[:, ~train]
    return gain_at_cap(*fitted, *truth, world.cap) / gain_at_cap(*truth, *truth, world.cap), seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20)
    seeds = range(1000, 1000 + parser.parse_args().studies)
    learners = built_in, plain, lambda *arguments: plain(*arguments, splines=True)
    print("| World | Built in | scikit-learn, linear | scikit-learn, splines |\n|---|---|---|---|")
    with threadpool_limits(1):
        for name, world in WORLDS.items():
            shares = [np.mean([study(world, learner, seed)[0] for seed in seeds]) for learner in learners]
            print(f"| `{name}` |", " | ".join(f"{share:.3f}" for share in shares), "|", flush=True)
