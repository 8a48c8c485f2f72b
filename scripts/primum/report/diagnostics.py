"""The sums behind the checks: balance between arms, and predictions beside what was seen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Decision
from primum.data.encoding import Feature
from primum.estimate.intervals import Means, Sampling, mean_of
from primum.estimate.scores import bounded
from primum.report.groups import SMALLEST_GROUP, cuts_of, sample_of

FALSE_ALARM = 0.01  # of each check, when nothing is wrong
BALANCED = 0.1  # the customary limit on a standardised difference
MOST_BALANCE_ROWS = 100_000


def critical_value(tests: int) -> float:
    return float(ndtri(1 - FALSE_ALARM / 2 / max(tests, 1)))


def feature_label(feature: Feature) -> str:
    return feature.column if feature.kind == "number" else f"{feature.column}: {feature.level or 'blank'}"


@dataclass(frozen=True)
class Balance:
    """Absolute standardised differences between the arms, largest after weighting first."""

    labels: tuple[str, ...]
    before: Floats
    after: Floats
    limit: float  # BALANCED, or what chance alone would reach in a study this small


def balance_of(decision: Decision, propensity: Floats, eligible: Bools, weight: Floats) -> Balance | None:
    rows = sample_of(eligible, MOST_BALANCE_ROWS, width=decision.x.shape[1])
    x, treated, chance = decision.x[rows], decision.treated[rows], bounded(propensity[rows])
    if len(np.unique(treated)) < 2:
        return None
    common = np.minimum((x > x.min(axis=0)).sum(axis=0), (x < x.max(axis=0)).sum(axis=0)) >= SMALLEST_GROUP
    if not common.any():
        return None
    z = x[:, common] / x[:, common].std(axis=0)
    plain = np.array([treated, 1 - treated]) * weight[rows]
    weighted = plain / np.array([chance, 1 - chance])
    contrasts = [arms[0] / arms[0].sum() - arms[1] / arms[1].sum() for arms in (plain, weighted)]
    before, after = np.abs(np.array(contrasts) @ z)
    labels = [feature_label(f) for f, shown in zip(decision.encoding.features, common, strict=True) if shown]
    order = np.argsort(-after, kind="stable")
    by_chance = critical_value(len(labels)) * float(np.linalg.norm(contrasts[1]))
    return Balance(tuple(labels[i] for i in order), before[order], after[order], max(BALANCED, by_chance))


@dataclass(frozen=True)
class Calibration:
    """Patients grouped by a held-out prediction."""

    predicted: Floats
    observed: Means
    off: bool  # some group is further from its prediction than chance and `tolerance` allow
    ordered: bool  # what was seen rises with the prediction, beyond chance


def calibration_of(predicted: Floats, seen: Floats, sampling: Sampling, groups: int, tolerance: float) -> Calibration:
    codes = np.searchsorted(cuts_of(predicted, max(groups, 1)), predicted)
    members = [codes == code for code in range(codes.max() + 1)]
    expected = np.array([np.average(predicted[rows], weights=sampling.weight[rows]) for rows in members])
    observed = Means.joined([mean_of(seen[rows], sampling.take(rows)) for rows in members])
    # A group with no events has no spread of its own.
    se = np.maximum(observed.se, np.std(seen - predicted) / np.sqrt(np.bincount(codes)) / 2)
    off = np.abs(observed.estimate - expected) > critical_value(len(members)) * se + tolerance
    centred = [part - np.average(part, weights=sampling.weight) for part in (predicted, seen)]
    ordered = len(members) > 1 and mean_of(centred[0] * centred[1], sampling).lower(0.95)[0] > 0
    return Calibration(expected, observed, bool(off.any()), bool(ordered))
