"""The bias that measured confounders leave in a doubly robust mean. Prints the table in docs/models.md.

    python benchmarks/confounding.py [--studies 20] [--patients 3000]

Treatment does nothing. The bias of one fold's
models, mean[(g / ĝ − 1)(μ − μ̂)], is computed on new patients and given in standard errors of the study's estimate.
"""

import argparse

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from primum.data.sampling import Sampling
from primum.estimate.confounding import adjusted
from primum.estimate.learners import Covariates, predict_arms, predict_mean

NEW_PATIENTS = 6000


def levels(count):
    def confounder(x, rng):
        level = rng.integers(count, size=len(x))
        return np.column_stack([x, np.eye(count)[level]]), rng.standard_normal(count)[level]

    return confounder


CONFOUNDERS = {
    "50 hospitals": levels(50),
    "200 practices": levels(200),
    "A product with no main effects": lambda x, rng: (x, x[:, 1] * x[:, 2]),
    "A threshold": lambda x, rng: (x, x[:, 1] > 0.8),
    "Two thresholds": lambda x, rng: (x, (x[:, 1] > 0.2) & (x[:, 2] < 0.4)),
    "Three thresholds": lambda x, rng: (x, (x[:, 1] > -0.3) & (x[:, 2] < 0.4) & (x[:, 3] > 0)),
    "A threshold on a sum": lambda x, rng: (x, x[:, 1] + x[:, 2] - x[:, 3] > 0.5),
    "A ratio": lambda x, rng: (np.exp(0.6 * x), np.minimum(np.exp(0.6 * (x[:, 1] - x[:, 2])), 5)),
}


def study(confounder, patients, seed):
    """The bias with the learners alone, that once adjusted, and the ratio of the two standard errors."""
    rng, trained = np.random.default_rng(seed), patients * 4 // 5
    n = trained + NEW_PATIENTS
    x, u = confounder(rng.standard_normal((n, 8)), rng)
    u, first = ((values - values.mean()) / values.std() for values in (u, x[:, 0]))
    treated, mean = expit(0.3 * first + 0.5 * u), 0.5 * first + 0.25 * u
    arm, y = rng.binomial(1, treated), rng.normal(mean)
    covariates, train, sampling = Covariates(x, 0), np.arange(n) < trained, Sampling(np.ones(n))
    fitted = np.clip(predict_mean(covariates, arm.astype(float), train, sampling), 0.01, 0.99)
    chance, true_chance = np.array([1 - fitted, fitted]), np.array([1 - treated, treated])

    def bias_and_error(means):
        scores = means + (arm == np.arange(2)[:, None]) / chance * (y - means)
        bias = (true_chance / chance - 1) * (mean - means)
        return np.mean((bias[1] - bias[0])[~train]), np.std((scores[1] - scores[0])[~train]) / np.sqrt(patients)

    means = predict_arms(covariates, arm, 2, y, train, sampling)
    before, se_before = bias_and_error(means)
    after, se_after = bias_and_error(adjusted(covariates, arm, 2, y[None], means[None], chance, train, sampling)[0])
    return before / se_before, after / se_after, se_after / se_before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20)
    parser.add_argument("--patients", type=int, default=3000)
    arguments = parser.parse_args()
    print("| Confounder | Learners alone | Adjusted | Standard error, adjusted over not |\n|---|---|---|---|")
    with threadpool_limits(1):
        for name, confounder in CONFOUNDERS.items():
            results = [study(confounder, arguments.patients, 1000 + seed) for seed in range(arguments.studies)]
            print(f"| {name} |", " | ".join(f"{value:.2f}" for value in np.mean(results, axis=0)), "|", flush=True)
