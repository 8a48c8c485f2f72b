"""The linear rules of one stage. A rule is its `slopes`: the arms but the control, by the columns of z."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.estimate.basis import Standardised, standardise
from primum.estimate.stage import Stage
from primum.policies.rule import Rule, best_arm
from primum.policies.terms import Term, Terms

ROUNDING_MAY_CHANGE = 0.001  # the share of the decisions
NEAR_ENOUGH = 0.005  # a regret that is not worth a longer search, or a longer rule
COARSE = 0.1  # the share of a stage's patients


@dataclass(frozen=True)
class LinearRules:
    stage: Stage
    terms: tuple[Term, ...]

    @cached_property
    def standardised(self) -> Standardised:
        return standardise(self.terms, self.stage.history, self.stage.open.sum(axis=0) > 1)

    @property
    def z(self) -> Floats:
        return self.standardised.z

    @property
    def shape(self) -> tuple[int, int]:
        return self.stage.arms - 1, 1 + len(self.terms)

    @cached_property
    def pairs(self) -> Floats:
        """For each pair of arms, 1 at the later and −1 at the earlier."""
        unit = np.eye(self.stage.arms)
        return np.array([later - earlier for earlier, later in combinations(unit, 2)])

    @cached_property
    def both_open(self) -> Bools:
        """Pairs by patients."""
        return np.asarray(np.abs(self.pairs) @ self.stage.open == 2)

    @cached_property
    def coarse(self) -> bool:
        """Whether the terms cannot tell many patients apart."""
        counts = np.unique(self.z[self.z[:, 0] > 0], axis=0, return_counts=True)[1]
        return bool(counts.max(initial=0) > COARSE * counts.sum())

    def fixed(self, arm: int) -> Floats:
        """Everyone gets this arm, where it is open."""
        return np.pad(Rule.fixed(arm, self.stage.arms).weights, ((0, 0), (0, len(self.terms))))

    def scores(self, slopes: Floats) -> Floats:
        """Arms by patients, for one rule or for each of several."""
        scores = np.zeros((*slopes.shape[:-2], *self.stage.open.shape))
        scores[..., 1:, :] = slopes @ self.z.T
        return scores

    def arms(self, slopes: Floats) -> Ints:
        return best_arm(self.scores(slopes), self.stage.open)[0]

    def collect(self, slopes: Floats, worth: Floats) -> Floats:
        """Each patient's worth under the arm that the rule gives."""
        arm = self.arms(slopes)
        return np.asarray(sum(worth[..., given, :] * (arm == given) for given in range(self.stage.arms)))

    def regret(self, slopes: Floats, worth: Floats, mass: Floats) -> float:
        """What the rule loses against giving each patient their best arm, as a share of all that is at stake."""
        best, worst = best_arm(worth, self.stage.open)[1], -best_arm(-worth, self.stage.open)[1]
        return float(mass @ (best - self.collect(slopes, worth)) / (mass @ (best - worst) or 1.0))

    def trend(self, worth: Floats, mass: Floats) -> Floats:
        """The scores whose differences between open arms are nearest to those of `worth`, by least squares."""
        weights, pairs = self.both_open * mass, self.pairs[:, 1:]
        gram = sum(np.kron(np.outer(p, p), (self.z.T * w) @ self.z) for p, w in zip(pairs, weights, strict=True))
        moments = pairs.T @ (weights * (self.pairs @ worth)) @ self.z
        return np.asarray(np.linalg.lstsq(gram, moments.ravel(), rcond=1e-10)[0].reshape(self.shape))

    def least_regret(self, worth: Floats, mass: Floats) -> float:
        """Roughly what these terms must lose: the regret along the trend, at its best thresholds."""
        return self.regret(self.best_thresholds(self.trend(worth, mass), worth * mass), worth, mass)

    def best_thresholds(self, slopes: Floats, weights: Floats) -> Floats:
        """Move each arm's intercept in turn to where the rule collects most."""
        slopes, patients = slopes.copy(), np.arange(len(self.z))
        for arm in range(1, self.stage.arms):
            scores, others = self.scores(slopes), self.stage.open & (np.arange(self.stage.arms) != arm)[:, None]
            rival, best = best_arm(scores, others)
            rows = self.stage.open[arm] & others.any(axis=0)
            slopes[arm - 1, 0] -= best_cut((scores[arm] - best)[rows], (weights[arm] - weights[rival, patients])[rows])
        return slopes

    def rounded(self, slopes: Floats) -> Rule:
        """In the user's units, with as few digits as leave its decisions alone: what is printed is what is applied."""
        stage, arms = self.stage, self.arms(slopes)
        for arm in range(stage.arms):
            if (arms == np.where(stage.open[arm], arm, stage.reference)).all():
                return Rule.fixed(arm, stage.arms)
        # An arm that no one gets needs no terms: a score below the control's rules it out.
        idle = ~np.isin(np.arange(1, stage.arms), arms) & (stage.open[0] | ~stage.open[1:]).all(axis=1)
        slopes = slopes * ~idle[:, None]
        centre, scale = self.standardised.centre, np.append(1, self.standardised.scale)
        # The weightiest term gets the coefficient ±1, and each is rounded in proportion to its part in the score.
        sizes = np.abs(slopes).max(axis=0)
        leading = 1 + int(np.argmax(sizes[1:])) if sizes[1:].any() else 0
        exact = slopes / scale * (scale[leading] / sizes[leading])
        magnitude = np.floor(np.log10(scale[leading] / np.where(np.isfinite(scale), scale, 1))).astype(int)
        for digits in range(2, 16):
            weights = to_decimals(exact[:, 1:], digits - magnitude[1:])
            intercepts = to_decimals(exact[:, :1] - weights @ centre[:, None], digits - magnitude[:1])
            intercepts[idle] = -1
            used = [term for term in np.argsort(-sizes[1:], kind="stable") if weights[:, term].any()]
            basis = Terms(tuple(self.terms[term] for term in used))
            rule = Rule.of(basis, np.hstack([intercepts, weights[:, used]]))
            changed = best_arm(rule.scores(stage.history), stage.open)[0] != arms
            if changed.sum() <= ROUNDING_MAY_CHANGE * self.z[:, 0].sum():
                break
        return rule


def best_cut(margins: Floats, weights: Floats) -> float:
    """The c nearest to 0 that maximises Σ weight · 1{margin > c}, exactly. Tied patients go together."""
    values, position = np.unique(margins, return_inverse=True)
    lost = np.append(0, np.cumsum(np.bincount(position, weights, len(values))))
    present = int(np.searchsorted(values, 0, side="right"))
    best = np.flatnonzero(lost == lost.min())
    if present in best:
        return 0.0
    below, gap = best[np.argmin(np.abs(best - present))], np.abs(values).max() / 100 or 1.0
    return float(np.concatenate([[values[0] - gap], values, [values[-1] + gap]])[below : below + 2].mean())


def to_decimals(values: Floats, decimals: Ints) -> Floats:
    """Each column to its own number of decimals."""
    places = decimals.tolist()
    return np.array(
        [[round(value, at) + 0.0 for value, at in zip(row, places, strict=True)] for row in values.tolist()]
    )
