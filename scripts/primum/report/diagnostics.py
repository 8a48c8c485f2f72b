"""The sums behind the checks: balance between arms, and predictions beside what was seen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from primum.data.arrays import Floats
from primum.data.encoding import Input
from primum.data.sampling import Sampling
from primum.estimate.intervals import Means, mean_of, ratio
from primum.estimate.stage import Stage
from primum.report.groups import cuts_of

FALSE_ALARM = 0.01  # of each check, when nothing is wrong
BALANCED = 0.1  # the customary limit on a standardised difference


@dataclass(frozen=True)
class Difference:
    """Between two arms in one covariate, standardised."""

    before: float
    after: float  # weighting
    limit: float  # BALANCED, or what chance alone would reach with so few patients or so many levels


def balance_of(stage: Stage, inputs: Iterable[Input], sampling: Sampling) -> dict[str, Difference]:
    """For each covariate, the arm that stands furthest from the reference. The worst covariate comes first.

    A number's difference is |Δ mean| / sd. That of levels is √Σ Δp²/p over all of them, which for two is the same.
    """
    inputs = [item for item in inputs if item.features]
    x, position = stage.history.x, {feature: index for index, feature in enumerate(stage.history.features)}
    found: dict[str, list[Difference]] = {}
    for arm in range(1, stage.arms):
        weight = sampling.weight * (stage.due & stage.open[arm] & (stage.reference != arm))
        plain = np.array([stage.arm == arm, stage.arm == stage.reference]) * weight
        if not plain.any(axis=1).all():
            continue
        weighted = ratio(plain, stage.own(stage.chance))
        contrasts = np.array([pair[0] / pair[0].sum() - pair[1] / pair[1].sum() for pair in (plain, weighted)])
        noise = max(np.linalg.norm(contrasts[1]), np.linalg.norm(sampling.totals(contrasts[1])))
        mass = weight / weight.sum()
        gaps, mean = contrasts @ x, mass @ x
        variance = np.einsum("i,ij,ij->j", mass, x, x) - mean**2
        for item in inputs:
            numbers = [position[f] for f in item.features if f.kind == "number" and variance[position[f]] > 0]
            levels = [position[f] for f in item.features if f.kind != "number"]
            shares = np.append(mean[levels], 1 - mean[levels].sum())  # the last is of those with no feature
            shifts, seen = np.column_stack([gaps[:, levels], gaps[:, levels].sum(axis=1)]), shares > 1e-9
            squares = shifts[:, seen] ** 2 @ (1 / shares[seen]) + gaps[:, numbers] ** 2 @ (1 / variance[numbers])
            dof = max(seen.sum() - 1 + len(numbers), 1)
            by_chance = noise * np.sqrt(chdtri(dof, FALSE_ALARM / len(inputs) / (stage.arms - 1)))
            before, after = np.sqrt(squares).tolist()
            found.setdefault(item.column, []).append(Difference(before, after, max(BALANCED, float(by_chance))))
    worst = {column: max(by_arm, key=lambda d: d.after / d.limit) for column, by_arm in found.items()}
    return dict(sorted(worst.items(), key=lambda pair: -pair[1].after / pair[1].limit))


@dataclass(frozen=True)
class Calibration:
    """Patients grouped by a held-out prediction."""

    predicted: Floats
    observed: Means
    off: bool  # some group is further from its prediction than chance and `tolerance` allow


def calibration_of(predicted: Floats, seen: Floats, sampling: Sampling, groups: int, tolerance: float) -> Calibration:
    codes = np.searchsorted(cuts_of(predicted, max(groups, 1)), predicted)
    members = [codes == code for code in range(codes.max() + 1)]
    expected = np.array([np.average(predicted[rows], weights=sampling.weight[rows]) for rows in members])
    observed = Means.joined([mean_of(seen[rows], sampling.take(rows)) for rows in members])
    # A group with no events has no spread of its own.
    se = np.maximum(observed.se, np.std(seen - predicted) / np.sqrt(np.bincount(codes)) / 2)
    off = np.abs(observed.estimate - expected) > ndtri(1 - FALSE_ALARM / 2 / len(members)) * se + tolerance
    return Calibration(expected, observed, bool(off.any()))
