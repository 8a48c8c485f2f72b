"""Gain and added risk of any policy, from the patients' held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.arrays import Bools, Floats
from primum.cohort import Cohort
from primum.intervals import Means, Sampling, covariance_of, design_effect, mean_of
from primum.scores import Nuisance, doubly_robust, mean_nuisance, own_arm, worst_surprise
from primum.single.fitting import Fit

GAIN = 0  # then one row for each adverse event
SHARE = -1
FEWEST_DOF = 4
HEAVY = 5.0  # times an arm's usual weight


@dataclass(frozen=True)
class Account:
    """One endpoint, patient by patient."""

    score: Floats  # doubly robust
    surprise: Floats  # how far one unseen bad event would move the score
    # Whether a heavily weighted patient had an event is luck, which should not also decide the standard error.
    # So the variance is that of the score with weights capped, plus what the model expects of the rest.
    capped: Floats | None = None
    excess_variance: Floats | None = None


@dataclass(frozen=True)
class Ledger:
    """Its rows are the gain, each added risk, and the treated share."""

    accounts: tuple[Account, ...]
    sampling: Sampling

    def means(self, row: int, treat: Floats, instability: Floats | float = 0.0) -> Means:
        """For each policy in `treat` (policies by patients: chances of treatment).

        Cross-fitted policies that follow noise make the folds' errors covary. `instability` is the
        variance over samples of a patient's decision, and that covariance is at most this times the noise.
        """
        if row == SHARE:
            return mean_of(treat.T, self.sampling)
        account, weight, size = self.accounts[row], self.sampling.weight, treat.shape[1]
        squares = treat * treat
        means = mean_of((treat * (account.score if account.capped is None else account.capped)).T, self.sampling)
        if account.excess_variance is not None:
            excess = squares @ (weight**2 * account.excess_variance) / size**2
            means = replace(means, estimate=treat @ (weight * account.score) / size, variance=means.variance + excess)
        treated = treat @ weight + 1e-300
        if self.sampling.cluster is None:
            concentration = squares @ weight**2
        else:
            concentration = (self.sampling.totals((treat * weight).T) ** 2).sum(axis=0)
        dof = np.minimum(np.maximum(treated**2 / (concentration + 1e-300) - 1, FEWEST_DOF), means.dof)
        inflation = 1 + instability / np.maximum(squares @ weight / size, 1e-12)
        step = treat @ (weight**2 * account.surprise) / treated / size
        return replace(means, variance=means.variance * inflation, dof=dof).with_unseen_events(step)

    @property
    def rows(self) -> list[int]:
        return [*range(len(self.accounts)), SHARE]

    def effects(self, treat: Floats, instability: float = 0.0) -> Means:
        """Every row's mean under one policy."""
        return Means.joined([self.means(row, treat.reshape(1, -1), instability) for row in self.rows])

    def gain_covariance(self, treat: Floats) -> Floats:
        return covariance_of((treat * self.accounts[GAIN].score).T, self.sampling)

    def take(self, rows: Bools) -> "Ledger":
        parts = ([None if part is None else part[rows] for part in vars(a).values()] for a in self.accounts)
        return Ledger(tuple(Account(*taken) for taken in parts), self.sampling.take(rows))  # type: ignore[arg-type]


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
    (outcome, *harms), treated = zip(*repeats, strict=True), cohort.decisions[0].treated
    risks = (harm_account(y, treated, fits, cohort.sampling) for y, fits in zip(cohort.harms.T, harms, strict=True))
    return Ledger((gain_account(cohort.outcome, treated, outcome, cohort.sampling), *risks), cohort.sampling)


def gain_account(y: Floats, treated: Floats, nuisances: Sequence[Nuisance], sampling: Sampling) -> Account:
    score = np.mean([doubly_robust(y, treated, nuisance) for nuisance in nuisances], axis=0)
    residual = y - own_arm(nuisances[0].mean, treated)
    return Account(score, worst_surprise(residual, nuisances[0].chance) * design_effect(score, sampling))


def harm_account(y: Floats, treated: Floats, nuisances: Sequence[Nuisance], sampling: Sampling) -> Account:
    score = np.mean([doubly_robust(y, treated, nuisance) for nuisance in nuisances], axis=0)
    model, alike = mean_nuisance(nuisances), design_effect(score, sampling)
    floor = model.chance.mean(axis=0) / HEAVY
    if (model.chance >= floor).all():
        return Account(score, alike / model.chance[:, 1])
    capped = [doubly_robust(y, treated, Nuisance(n.mean, np.maximum(n.chance, floor))) for n in nuisances]
    excess = np.maximum(1 / model.chance - model.chance / floor**2, 0) * model.mean * (1 - model.mean)
    return Account(score, alike / model.chance[:, 1], np.mean(capped, axis=0), alike * excess.sum(axis=1))
