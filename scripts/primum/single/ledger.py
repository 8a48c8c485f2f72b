"""Gain and added risk of any policy, from the patients' held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.arrays import Bools, Floats
from primum.cohort import Cohort
from primum.intervals import Means, Sampling, mean_of, unit_errors
from primum.scores import Nuisance, doubly_robust, two_valued
from primum.single.fitting import Fit, endpoints_of

GAIN = 0  # then one row for each adverse event
SHARE = -1


@dataclass(frozen=True)
class Ledger:
    """Rows are the gain, each added risk and the treated share; columns are patients."""

    scores: Floats
    surprises: Floats  # how far one unseen bad event in this patient would move their score
    sampling: Sampling

    def means(self, row: int, treat: Floats, instability: Floats | float = 0.0) -> Means:
        """For each policy in `treat` (policies by patients: chances of treatment).

        Cross-fitted policies that follow noise make the folds' errors covary. `instability` is the
        variance over samples of a patient's decision, and that covariance is at most this times the noise.
        """
        weight, size = self.sampling.weight, treat.shape[1]
        means = mean_of((treat * self.scores[row]).T, self.sampling)
        if row == SHARE:
            return means
        exposure = self.sampling.totals((treat * weight).T)
        treated = exposure.sum(axis=0) + 1e-300
        dof = np.maximum(treated**2 / (np.einsum("ij,ij->j", exposure, exposure) + 1e-300) - 1, 4)
        step = treat @ (weight**2 * self.surprises[row]) / treated / size
        inflation = 1 + instability / np.maximum(np.einsum("ij,ij,j->i", treat, treat, weight) / size, 1e-12)
        means = replace(means, variance=means.variance * inflation, dof=np.minimum(dof, means.dof))
        return means.with_unseen_events(step)

    @property
    def rows(self) -> list[int]:
        return [*range(len(self.scores) - 1), SHARE]

    def effects(self, treat: Floats, instability: float = 0.0) -> Means:
        """Every row's mean under one policy."""
        return Means.joined([self.means(row, treat.reshape(1, -1), instability) for row in self.rows])

    def gain_covariance(self, treat: Floats) -> Floats:
        errors = unit_errors((treat * self.scores[GAIN]).T, self.sampling)[1]
        return np.asarray(errors.T @ errors)

    def take(self, rows: Bools) -> "Ledger":
        return Ledger(self.scores[:, rows], self.surprises[:, rows], self.sampling.take(rows))


def held_out_nuisances(fits: Sequence[Fit], repeat: int) -> list[Nuisance]:
    """Each patient's predictions from the fold that held them out."""
    splits = [fit.splits[repeat] for fit in fits]
    order = np.argsort(np.concatenate([split.held_out for split in splits]))
    return [
        Nuisance(np.vstack([n.mean for n in parts]), np.vstack([n.chance for n in parts])).take(order)
        for parts in zip(*(split.on_held_out for split in splits), strict=True)
    ]


def ledger_of(cohort: Cohort, repeats: Sequence[Sequence[Nuisance]]) -> Ledger:
    """`repeats` holds the held-out nuisances of each split; their scores are averaged."""
    treated, sampling = cohort.decisions[0].treated, cohort.sampling
    scores, surprises = [], []
    for row, (y, nuisances) in enumerate(zip(endpoints_of(cohort), zip(*repeats, strict=True), strict=True)):
        score = np.mean([doubly_robust(y, treated, nuisance) for nuisance in nuisances], axis=0)
        inverse = 1 / np.mean([nuisance.chance for nuisance in nuisances], axis=0)
        if row != GAIN:
            surprise = inverse[:, 1]
        elif two_valued(y):
            surprise = -(np.nanmax(y) - np.nanmin(y)) * inverse.mean(axis=1)
        else:
            surprise = -np.sqrt(np.mean((score - nuisances[0].contrast) ** 2) / np.mean(inverse**2) * inverse.prod(1))
        scores.append(score)
        surprises.append(surprise * design_effect(score, sampling))
    return Ledger(np.array([*scores, np.ones(len(cohort))]), np.array(surprises), sampling)


def design_effect(score: Floats, sampling: Sampling) -> float:
    """Where patients of a cluster fare alike, one surprise is several."""
    if sampling.cluster is None:
        return 1.0
    independent = mean_of(score, Sampling(sampling.weight)).variance[0]
    return max(1.0, float(mean_of(score, sampling).variance[0] / independent)) if independent > 0 else 1.0
