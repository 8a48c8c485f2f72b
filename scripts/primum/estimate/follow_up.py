"""One endpoint's follow-up, in periods, split at the decisions: each leg has models of its own history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import CENSORED, Cohort
from primum.data.sampling import Sampling
from primum.estimate.hazards import Hazard, RiskSet, fit_hazard
from primum.estimate.learners import Covariates
from primum.estimate.learners.priors import alike
from primum.estimate.periods import Periods, accumulate, cut_periods

LEAST_CHANCE = 0.02  # of being uncensored, so that no patient counts for more than 50
MOST_DOOMED = 0.1  # the share of patients whose chance may be lower than that
FIXING_CORRELATION = 0.7  # with the ranks of those chances, so that one covariate explains half of their spread
BLOCK = 1024  # patients whose periods are in memory at once


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    periods: Periods
    time: Floats
    status: Ints  # by the horizon: later events count as CENSORED
    last: Ints  # the last period seen
    lost: Bools  # censored before the horizon

    @property
    def last_open(self) -> Ints:
        """The last period after which the patient could have been censored. At a tie the event comes first."""
        return np.minimum(self.last - (self.status != CENSORED), len(self.periods) - 1)


@dataclass(frozen=True, kw_only=True)
class Leg:
    """From one decision to the next."""

    covariates: Covariates
    alike: Floats  # arms by arms: how alike their effects are expected to be
    arm: Ints  # those who reached the decision and were not due it make one more arm
    reached: Bools
    start: Ints  # the last period before the decision
    stop: Ints  # the last period after which the patient could have been censored in this leg
    lost: Bools  # censored in this leg, after period `stop`

    def blocks(self, rows: Bools) -> Iterator[tuple[int, Ints]]:
        """Those of these patients who reached the leg, by arm."""
        for arm in range(len(self.alike)):
            yield from ((arm, block) for block in in_blocks(rows & self.reached & (self.arm == arm)))

    def fit(self, rows: Bools, first: Ints, last: Ints, struck: Bools, sampling: Sampling, periods: int) -> Hazard:
        at = np.flatnonzero(rows & self.reached & (first <= last))
        risk_set = RiskSet(
            rows=at,
            arm=self.arm[at],
            first=first[at],
            last=last[at],
            struck=struck[at],
            arms=len(self.alike),
            periods=periods,
        )
        return fit_hazard(self.covariates, risk_set, self.alike, sampling)

    def fit_censoring(self, rows: Bools, sampling: Sampling, periods: int) -> Hazard:
        """Without a covariate that fixes when follow-up ends, such as the date of entry.

        No weights can stand in for patients who are sure to be censored, and trying would hide their variance.
        """
        censoring = self.fit(rows, self.start, self.stop, self.lost, sampling, periods)
        at = np.flatnonzero(rows & self.reached)
        total = censoring.cumulative(at, self.arm[at])
        if np.sum(total > -np.log(LEAST_CHANCE)) <= MOST_DOOMED * len(at):
            return censoring
        ranks = (np.argsort(np.argsort(total)) / len(at) - 0.5) * np.sqrt(12)
        fixes = np.abs(self.covariates.standardised[:, at] @ ranks / len(at)) > FIXING_CORRELATION
        without = replace(self, covariates=Covariates(self.covariates.x[:, ~fixes], self.covariates.seed))
        return without.fit(rows, self.start, self.stop, self.lost, sampling, periods)

    def uncensored(self, censoring: Hazard, rows: Ints, arm: int, before: Floats, stop: Ints | None = None) -> Floats:
        """G_t, periods by patients: the chance `before` the leg, times Π (1 − c(s)) over the leg's s < t."""
        hazard = censoring.of(rows, arm, self.start[rows], stop)
        stays = np.vstack([before, np.maximum(1 - hazard[:-1], 0)])
        return np.maximum(accumulate(np.multiply, stays), LEAST_CHANCE)


def in_blocks(rows: Bools) -> Iterator[Ints]:
    positions = np.flatnonzero(rows)
    return (positions[start : start + BLOCK] for start in range(0, len(positions), BLOCK))


def follow_up_of(cohort: Cohort, index: int, marks: Floats, train: Bools) -> FollowUp:
    """Only `train` rows shape the periods. `marks` end periods too, and the last of them is the horizon."""
    measurement = cohort.measurements[index]
    assert measurement.status is not None
    time = measurement.values
    status = np.where(time <= marks[-1], measurement.status, CENSORED)
    ended = status != CENSORED
    periods = cut_periods(time[train], time[train & ended], marks)
    last = np.where(ended, periods.holding(time), periods.outlived(time))
    return FollowUp(periods=periods, time=time, status=status, last=last, lost=~ended & (last < len(periods)))


def legs_of(cohort: Cohort, follow_up: FollowUp, covariates: Sequence[Covariates]) -> list[Leg]:
    """Built from the last leg back, since each stops where the next one that the patient reached starts."""
    legs: list[Leg] = []
    stop, lost = follow_up.last_open, follow_up.lost
    for decision, known in zip(cohort.decisions[::-1], covariates[::-1], strict=True):
        if decision.time is None:
            reached, start = np.ones(len(cohort), dtype=bool), np.zeros(len(cohort), dtype=np.int64)
        else:
            reached = decision.time <= np.minimum(follow_up.time, follow_up.periods.ends[-1])
            start = follow_up.periods.outlived(decision.time)
        arm = np.where(decision.due, decision.arm, len(decision.arms))
        effects = alike(len(decision.arms), decision.treatment.ordered)
        if (reached & ~decision.due).any():
            effects = np.pad(effects, (0, 1))
            effects[-1, -1] = 1
        leg = Leg(
            covariates=known, alike=effects, arm=arm, reached=reached, start=start, stop=stop, lost=lost & reached
        )
        legs.insert(0, leg)
        stop, lost = np.where(reached, np.minimum(stop, start), stop), lost & ~reached
    return legs
