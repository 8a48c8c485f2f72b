"""One row of candidates, as each fold learned it, judged on the patients whom that fold held out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from primum.arrays import Floats, Ints, evenly
from primum.intervals import Means
from primum.single.candidates import Candidates
from primum.single.fitting import Fit, Population
from primum.single.ledger import Ledger

STABILITY_ROWS = 2000
STABILITY_POINTS = 16


class Family:
    def __init__(self, rows: Sequence[Sequence[Candidates]], fits: Sequence[Fit], population: Population) -> None:
        """`rows` is folds by repeats."""
        self.population, self.folds, self.repeats = population, len(rows), len(rows[0])
        self.members = [
            pair for row, fit in zip(rows, fits, strict=True) for pair in zip(row, fit.splits, strict=False)
        ]
        self.latest: tuple[Ints, Floats] | None = None
        self.smooth = rows[0][0].path.smooth
        # The last level of a yes/no row is to treat everyone, in every fold and in the refit.
        end, count = max(row.end for row, _ in self.members), len(rows[0][0].positions)
        self.levels = np.append(np.arange(end), end if self.smooth else count - 1)

    @cached_property
    def held_out_scores(self) -> list[Floats]:
        inputs = self.population.inputs
        return [row.path.atoms.combine(row.knots, inputs[split.held_out]) for row, split in self.members]

    def gather(self, decisions: Sequence[Floats]) -> Floats:
        """Each member's decisions on its held-out patients, in the cohort's order and averaged over repeats."""
        joined = np.hstack(decisions)
        treat = joined.take(self.places[0], axis=1)
        for places in self.places[1:]:
            treat += joined.take(places, axis=1)
        treat *= self.population.supported / self.repeats
        return treat

    @cached_property
    def places(self) -> Ints:
        """Repeats by patients: where each stands when all the members' held-out rows are put end to end."""
        rows = np.concatenate([split.held_out for _, split in self.members])
        return np.ascontiguousarray(np.argsort(rows, kind="stable").reshape(-1, self.repeats).T)

    def held_out(self, levels: Ints) -> Floats:
        """Chances of treatment, levels by patients. The last answer is kept, as it is often wanted twice."""
        if self.latest is None or not np.array_equal(self.latest[0], levels):
            pairs = zip(self.members, self.held_out_scores, strict=True)
            self.latest = levels, self.gather([row.treat(scores, levels) for (row, _), scores in pairs])
        return self.latest[1]

    def unconstrained(self) -> Floats:
        """Treat where ψ > 0 at λ = 0, the last knot but one."""
        return self.gather([(scores[-2:-1] > 0).astype(float) for scores in self.held_out_scores])

    def on_sample(self, levels: Ints, rows: slice = slice(None)) -> list[Floats]:
        """Every member's decisions on the same patients."""
        return [row.treat(row.sample_scores[:, rows], levels) for row, _ in self.members]

    def disagreement(self, levels: Ints) -> Floats:
        """The variance of a patient's decision from one fold's policy to another's."""
        decisions = np.array(self.on_sample(levels, evenly(len(self.population.sample), STABILITY_ROWS)))
        by_repeat = decisions.reshape(self.folds, self.repeats, len(levels), -1)
        return np.asarray(by_repeat.var(axis=0, ddof=1).mean(axis=(0, 2)))

    @cached_property
    def instability(self) -> Floats:
        """The variance of a patient's decision from one study to another, at each level.

        For a smooth policy that is the jackknife's. A yes/no decision turns in proportion to the standard
        deviation of ψ, not its variance; with normal errors in ψ, the part of its variance that
        makes folds covary is π (J − 1) times the square of their disagreement.
        """
        marks = thinned(self.levels, STABILITY_POINTS)
        spread, folds = self.disagreement(marks), self.folds
        variance = spread * (folds - 1) ** 2 / folds if self.smooth else np.pi * (folds - 1) * spread**2
        return np.interp(np.arange(len(self.members[0][0].positions)), marks, np.minimum(variance, 1 / (2 * np.pi)))

    def means(self, ledger: Ledger, rows: Sequence[int], levels: Ints) -> list[Means]:
        treat = self.held_out(levels)
        return [ledger.means(row, treat, self.instability[levels]) for row in rows]


def thinned(levels: Ints, count: int) -> Ints:
    """About `count` of the levels, evenly spaced in treated share, always with the last."""
    spots = np.sqrt(np.arange(1, count + 1) / count) * (len(levels) - 1)
    return np.asarray(levels[np.unique(np.round(spots).astype(np.int64))])
