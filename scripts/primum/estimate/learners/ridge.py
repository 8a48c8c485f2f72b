"""Ridge regression on linear terms, curves and products, with a slope for each term in each arm.

Screening picks the terms and empirical Bayes their penalties. Neither uses a random split, which in a small trial
would decide the fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from primum.data.arrays import Floats, Ints
from primum.estimate.learners.covariates import ModelTerm, blocks_of
from primum.estimate.learners.priors import adapted_precision, prior_precision
from primum.estimate.learners.problem import Problem
from primum.estimate.learners.regression import Regression, moments, own_pull, regress
from primum.estimate.learners.screening import SCREENED_ROWS, Screen, candidate_counts, strongest

FIRST_LINEAR = 48  # terms; the other features must pass the screen
CONSTANT_SCALES, FIRST_SCALES = (10.0, 2.0), (0.4, 0.25)  # s and t, before empirical Bayes
ADAPTATIONS = 2
CLEARLY_BENT = 8.0  # chi-square beyond the best idle term's
LITTLE_LEFT = 0.02  # of the endpoint's variance


@dataclass(frozen=True)
class Ridge:
    means: Floats  # arms by all patients; for a hazard, the rates
    rough: Ints  # the features that it reads, if some clearly do not act linearly and much is left to explain

    def predict(self, rows: Ints) -> Floats:
        return self.means.take(rows, axis=1)


def fit_ridge(problem: Problem, *, bends: bool) -> Ridge:
    """With `bends`, curves and products may join the linear terms."""
    covariates, hazard = problem.covariates, problem.exposure is not None
    levels = np.zeros(problem.arms) if hazard else logit(problem.arm_means()) if problem.binary else problem.arm_means()
    sample, sampled = problem.sample(SCREENED_ROWS)
    screen = Screen(covariates, sample.rows, sample.by_arm)
    residual = sample.sampling.weight * (sample.y - moments(sample, levels[sample.arm])[0])
    leading = np.sort(strongest(screen.linear(residual, residual**2), FIRST_LINEAR))
    inflation = screen.inflation(residual, sample.sampling)

    terms = [ModelTerm("constant"), *(ModelTerm("linear", int(feature)) for feature in leading)]
    first = prior_precision(*FIRST_SCALES, problem.alike)
    precision = np.array([prior_precision(*CONSTANT_SCALES, problem.alike), *[first] * len(leading)])
    design = covariates.design(terms, problem.rows)
    fit = regress(problem, design, precision, np.pad(levels[:, None], ((0, 0), (0, len(leading)))))

    bent = False
    for _ in range(2 if bends else 0):
        found = screen.search(fit.gradient[sampled], fit.variance[sampled], inflation)
        if not (added := [term for term in found if term not in terms]):
            break
        terms += added
        design = np.vstack([design, covariates.design(added, problem.rows)])
        precision = np.concatenate([precision, [first] * len(added)])
        fit = regress(problem, design, precision, np.pad(fit.slopes, ((0, 0), (0, len(added)))))
        if not any(found[term] > CLEARLY_BENT for term in added if term.kind != "linear"):
            break
        bent = True
    for _ in range(ADAPTATIONS):
        precision = adapt(problem, terms, precision, fit, 1 + (inflation - 1) * len(problem.rows) / len(sampled))
        fit = fit.under(precision)
    fit = regress(problem, design, precision, fit.slopes)

    everyone = blocks_of(np.arange(len(covariates.x)))
    linear = np.hstack([fit.slopes @ covariates.design(terms, block) for block in everyone])
    linear -= np.bincount(problem.rows, own_pull(problem, design, fit), len(covariates.x))
    rough = bent and np.var(problem.y - moments(problem, fit.linear)[0]) > LITTLE_LEFT * np.var(problem.y)
    means = np.exp(linear) if hazard else expit(linear) if problem.binary else linear
    return Ridge(means, features_read(terms, fit) if rough else np.empty(0, dtype=np.int64))


def adapt(problem: Problem, terms: list[ModelTerm], precision: Floats, fit: Regression, by_feature: Floats) -> Floats:
    """New penalties for all terms but the constant, from what the data say of each once its own penalty is lifted.

    `by_feature` is how many times clusters inflate the variance of that evidence.
    """
    total = np.linalg.inv(np.einsum("ajbj->jab", fit.covariance))
    score, information = np.einsum("jab,bj->ja", total, fit.slopes), total - precision
    inflation = np.array([min(by_feature[list(term.features)], default=1) for term in terms])[:, None, None]
    kind, counts = np.array([term.kind for term in terms]), candidate_counts(problem.covariates)
    candidates = np.array([counts[term.kind] for term in terms])
    same_kind = kind[:, None] == kind
    adapted = adapted_precision(score / inflation[:, 0], information / inflation, same_kind, candidates, problem.alike)
    return np.concatenate([precision[:1], (inflation * adapted)[1:]])


def features_read(terms: list[ModelTerm], fit: Regression) -> Ints:
    """Those in a term whose slope, in some arm, is three standard errors from zero."""
    clear = (fit.slopes**2 > 9 * np.einsum("ajaj->aj", fit.covariance)).any(axis=0)
    return np.unique([feature for j in np.flatnonzero(clear) for feature in terms[j].features]).astype(np.int64)
