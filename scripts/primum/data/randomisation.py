"""A stated `probability` against the arms that were given. The bounds trust it, so the data must bear it out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import ndtri

from primum.data.arrays import Bools, Floats, Ints, some_rows
from primum.data.cohort import Cohort
from primum.data.history import History, given_history
from primum.data.sampling import Sampling
from primum.study.settings import Treatment
from primum.study.wording import counted, quote

# For all the comparisons of one kind at one stage. An honest trial has no remedy for a chance imbalance.
SHARE_ALARM, IMBALANCE_ALARM = 1e-4, 1e-6
SMALLEST_SHARE_GAP = 0.01
SMALLEST_IMBALANCE = 0.1  # in standard deviations
VOID_BY_CHANCE = 1e-3  # more lenient than those, so that a void is seen as one before it looks like imbalance
MOST_ROWS, MOST_CELLS = 30_000, 2_000_000


def probability_faults(cohort: Cohort) -> Iterator[str]:
    for stage, decision in enumerate(cohort.decisions):
        if decision.probability is None:
            continue
        rows, history = _sample(cohort, stage)
        given, stated = decision.arm[rows, None] == np.arange(len(decision.arms)), decision.probability[rows]
        chance = stated * _offered(cohort, stage, rows, history.x, given, stated)
        chance /= chance.sum(axis=1, keepdims=True)
        sampling = cohort.sampling.take(rows)
        arms = {name: _Allocation(given[:, a], chance[:, a], sampling) for a, name in enumerate(decision.arms)}
        # A wrong share would also look like imbalance.
        if fault := _share_fault(decision.treatment, arms) or _balance_fault(cohort, stage, arms, history):
            yield fault


def _sample(cohort: Cohort, stage: int) -> tuple[Ints, History]:
    *earlier, decision = known = cohort.decisions[: stage + 1]
    width = 1 + sum(each.x.shape[1] for each in known)
    rows = some_rows(decision.due, min(MOST_ROWS, max(MOST_CELLS // width, 2000)))
    parts = [History(each.encoding.features, each.x[rows]) for each in known]
    parts += [given_history(each.treatment, each.arm[rows]) for each in earlier]
    return rows, reduce(History.then, parts)


def _share_fault(treatment: Treatment, arms: Mapping[str, "_Allocation"]) -> str | None:
    for name in (*treatment.names[1:], treatment.names[0]):
        if gap := arms[name].share_gap(len(arms)):
            count, expected, share = gap
            return (
                f"The `probability` of treatment {quote(treatment.column)} is at odds with the data: it says "
                f"{expected:.1%} of {counted(count, 'patient')} get {quote(name)}, but {share:.1%} did. It is the "
                "chance of each arm but the control; correct it, or remove it to have it estimated."
            )
    return None


def _balance_fault(cohort: Cohort, stage: int, arms: Mapping[str, "_Allocation"], history: History) -> str | None:
    """A treatment may shift a covariate or only spread it, so the distance from the middle is compared too."""
    if not history.features:
        return None
    for x, how in (history.x, ""), (np.abs(history.x - np.median(history.x, axis=0)), " in its spread"):
        imbalance = np.max([arm.imbalance(x, len(arms)) for arm in arms.values()], axis=0)
        if imbalance.any():
            column, treatment = history.features[int(imbalance.argmax())].column, cohort.decisions[stage].treatment
            late = "If it was measured after that treatment, remove it from these `covariates`. "
            return (
                f"Column {quote(column)} differs between the arms of {quote(treatment.column)} by "
                f"{imbalance.max():.1f} standard deviations{how}, which the stated `probability` rules out. "
                + ("" if any(column == each.treatment.column for each in cohort.decisions) else late)
                + "If the choice of arm depended on it, give `probability` as a column, or remove `probability` to "
                "have it estimated."
            )
    return None


def _offered(cohort: Cohort, stage: int, rows: Ints, x: Floats, given: Bools, stated: Floats) -> Bools:
    """Patients by arms: false where patients with such a history never got the arm, beyond chance."""
    offered = np.ones(given.shape, dtype=bool)
    groups = [np.ones(len(rows), dtype=bool)]
    for earlier in cohort.decisions[:stage]:
        path = (earlier.arm + earlier.due)[rows]
        groups += [path == code for code in np.unique(path)]
    surprise = -np.log1p(-np.minimum(stated, 0.999))
    needed = np.log((1 + x.shape[1]) / VOID_BY_CHANCE)
    for group in groups:
        members = x[group]
        for arm in range(stage == 0, given.shape[1]):  # at first, the control is open to all
            takers = members[given[group, arm]]
            voids = np.ones((len(members), 1), dtype=bool)
            if len(takers):
                voids = np.column_stack([members < takers.min(axis=0), members > takers.max(axis=0)])
            offered[group, arm] &= ~voids[:, surprise[group, arm] @ voids > needed].any(axis=1)
    # Everyone had a choice at first, so an empty arm there is more likely a covariate that the treatment set.
    return offered | (offered.sum(axis=1, keepdims=True) < 2) if stage == 0 else offered


@dataclass(frozen=True)
class _Allocation:
    """One arm: who got it, and with what chance."""

    given: Bools
    chance: Floats
    sampling: Sampling

    def share_gap(self, arms: int) -> tuple[int, float, float] | None:
        """The count, stated share and true share: of everyone, or where the chance is high, or low."""
        high = self.chance > self.chance.mean() + 1e-9
        groups = np.column_stack([np.ones(len(high), dtype=bool), high, ~high])
        for rows in groups.T[self._beyond_chance(groups.astype(float), SHARE_ALARM / arms)]:
            weight = self.sampling.weight[rows]
            expected, share = (float(np.average(v[rows], weights=weight)) for v in (self.chance, self.given))
            if abs(share - expected) > SMALLEST_SHARE_GAP:
                return int(rows.sum()), expected, share
        return None

    def imbalance(self, x: Floats, arms: int) -> Floats:
        """For each feature, its difference between this arm and the rest; 0 where that is small or could be chance."""
        mass, choice = self.sampling.mass, self.chance * (1 - self.chance)
        if not choice.any():
            return np.zeros(x.shape[1])
        centred = np.where(np.ptp(x[choice > 0], axis=0) > 0, x - np.average(x, axis=0, weights=mass * choice), 0)
        difference = (mass * (self.given - self.chance)) @ centred / (mass @ choice)
        spread = np.sqrt(np.average(centred**2, axis=0, weights=mass * choice))
        size = np.abs(difference) / np.where(spread > 0, spread, np.inf)
        return np.where(self._beyond_chance(centred, IMBALANCE_ALARM / arms) & (size > SMALLEST_IMBALANCE), size, 0)

    def _beyond_chance(self, x: Floats, false_alarm: float) -> Bools:
        """Whether T = Σ w x (A − p) is far from 0, where A has correlation ρ within a cluster.

        Var T = (1 − ρ) Σ (w x s)² + ρ Σ_clusters (Σ w x s)². It is taken with s² = p (1 − p) and with s = A − p, and
        the larger is used: the first is too small for a rare level, and the second for a rare arm.
        """
        residual, weighted = self.given - self.chance, self.sampling.weight[:, None] * x
        alike, variance = _within_clusters(residual, self.sampling), np.zeros(x.shape[1])
        for spread in (np.sqrt(self.chance * (1 - self.chance)), residual):
            terms = weighted * spread[:, None]
            apart, together = (terms**2).sum(axis=0), (self.sampling.totals(terms) ** 2).sum(axis=0)
            variance = np.maximum(variance, (1 - alike) * apart + alike * together)
        z = -ndtri(false_alarm / (2 * x.shape[1]))
        return np.asarray(np.abs(residual @ weighted) > z * np.sqrt(variance) + 1e-6)


def _within_clusters(values: Floats, sampling: Sampling) -> float:
    """The intra-cluster correlation: 1 where whole clusters were randomised, and near 0 where patients were."""
    if sampling.cluster is None or np.ptp(values) == 0:
        return 0.0
    sizes = np.bincount(sampling.cluster)
    inside = values - (sampling.totals(values) / sizes)[sampling.cluster]
    spare = len(values) - len(sizes)
    return max(1 - float(inside @ inside) / spare / float(values.var()), 0.0) if spare else 0.0
