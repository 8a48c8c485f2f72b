"""Carry the held-out evidence over to the policy refitted on everyone, and choose it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.arrays import Floats, Ints
from primum.certify import Choice, choose
from primum.intervals import Means
from primum.single.candidates import Candidates
from primum.single.family import Family, thinned
from primum.single.ledger import GAIN, SHARE, Ledger
from primum.single.selection import SMALLEST_BLOCK, limited_rows, within_limits
from primum.study import Study

GAIN_POINTS = 24
WIDER = 1.1  # a refit that ties make broader than the fold policies by more than this is not the same rule


@dataclass(frozen=True)
class Refitted:
    """A family's held-out evidence beside its refit."""

    family: Family
    refit: Candidates
    predictions: Floats  # the ledger's rows as the pooled models predict them, times each sample patient's mass

    def predicted(self, levels: Ints) -> tuple[Floats, Floats]:
        """For the refit and for the fold policies: the ledger's rows by levels."""
        folds = np.mean([self.predictions @ treat.T for treat in self.family.on_sample(levels)], axis=0)
        return self.predictions @ self.refit.treat(self.refit.sample_scores, levels).T, folds

    def means(self, ledger: Ledger, rows: Sequence[int], levels: Ints) -> list[Means]:
        """Held-out estimates, moved against the refit wherever the models say that it does worse."""
        refit, folds = self.predicted(levels)
        found = []
        for row, means in zip(rows, self.family.means(ledger, rows, levels), strict=True):
            if row == GAIN:
                narrower = 1 - refit[SHARE] / np.maximum(folds[SHARE], 1e-12)
                loss = np.maximum(folds[row] - refit[row], np.maximum(narrower, 0) * means.estimate)
                found.append(means.shifted(-np.maximum(loss, 0)))
            elif row == SHARE:
                found.append(replace(means, estimate=np.maximum(means.estimate, refit[row])))
            else:
                found.append(means.shifted(np.maximum(refit[row] - folds[row], 0)))
        return found

    def carried(self, ledger: Ledger, study: Study, levels: Ints) -> Ints:
        """The levels at which the refit treats someone, is like the rules that were tested, and keeps the limits."""
        refit, folds = self.predicted(levels)
        seen = self.family.held_out(levels) @ ledger.sampling.weight / len(ledger.sampling.weight)
        alike = (refit[SHARE] > 0) & (refit[SHARE] <= WIDER * folds[SHARE]) & (seen >= refit[SHARE] / 2)
        return np.asarray(levels[alike & within_limits(self.means(ledger, list(limited_rows(study)), levels), study)])

    def finalists(self, ledger: Ledger, study: Study, passed: Ints, count: int) -> Ints:
        """The boldest level that carries over, and a spread of safer ones."""
        for stop in range(len(passed), 0, -SMALLEST_BLOCK):
            top = self.carried(ledger, study, passed[max(stop - SMALLEST_BLOCK, 0) : stop])
            if len(top):
                safer = passed[passed <= top[-1]]
                natural = safer[self.refit.nearest_unconstrained(safer)]
                levels = self.carried(ledger, study, np.union1d(thinned(safer, count), natural))
                distinct = np.append(np.diff(self.refit.positions[levels]) > 0, True)
                return np.asarray(levels[distinct])
        return passed[:0]


@dataclass(frozen=True)
class Winner:
    refitted: Refitted
    level: int
    choice: Choice


def choose_winner(options: Sequence[Refitted], ledger: Ledger, study: Study, passed: Ints) -> Winner | None:
    finalists = [(o, o.finalists(ledger, study, passed, max(GAIN_POINTS // len(options), 2))) for o in options]
    finalists = [(option, levels) for option, levels in finalists if len(levels)]
    if not finalists:
        return None
    gain = Means.joined([option.means(ledger, [GAIN], levels)[0] for option, levels in finalists])
    covariance = ledger.gain_covariance(np.vstack([option.family.held_out(levels) for option, levels in finalists]))
    # The models' own boundary between benefit and none is the best guess, unless the held-out rows object.
    option, levels = finalists[-1]
    choice = choose(gain, covariance, study.confidence, option.refit.nearest_unconstrained(levels) - len(levels))
    option, level = [(option, level) for option, levels in finalists for level in levels][choice.index]
    return Winner(option, int(level), choice)
