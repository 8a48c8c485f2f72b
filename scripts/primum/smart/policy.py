"""The two-decision policy as it is delivered and stored."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from primum.arrays import Bools, Floats
from primum.encoding import Encoding, Feature
from primum.origin import Origin
from primum.overlap import Overlap
from primum.smart.terms import History, Term, label_of, term_values
from primum.study import Treatment

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class LinearRule:
    """Treat where Σ coefficient · term > threshold, in the user's units."""

    terms: tuple[Term, ...] = ()
    coefficients: tuple[float, ...] = ()
    threshold: float = 1.0

    def __post_init__(self) -> None:
        if len(self.terms) != len(self.coefficients):
            raise ValueError("a rule needs one coefficient for each term")

    def score(self, history: History, rows: int) -> Floats:
        return term_values(self.terms, history, rows) @ np.array(self.coefficients, dtype=float) - self.threshold

    @property
    def text(self) -> str:
        if not self.terms:
            return "Treat everyone." if self.threshold < 0 else "Treat no one."
        sign = np.sign(self.coefficients[0])
        summands = []
        for term, coefficient in zip(self.terms, sign * np.array(self.coefficients), strict=True):
            size = "" if abs(coefficient) == 1 else f"{abs(coefficient):.15g} × "
            summands.append(f"{'+' if coefficient > 0 else '−'} {size}{label_of(term)}")
        limit = f"{sign * self.threshold + 0.0:.15g}".replace("-", "−")
        return f"Treat if {' '.join(summands)[2:]} {'>' if sign > 0 else '<'} {limit}."


@dataclass(frozen=True, kw_only=True)
class SmartPolicy:
    first: LinearRule
    second: LinearRule  # after the recommended first treatment
    otherwise: LinearRule  # after the other one
    baseline: Encoding  # what the first decision reads
    later: Encoding  # the baseline columns that only the second decision reads
    interim: Encoding  # what it reads of the columns measured since the first
    treatment: Treatment  # the first
    treatment_feature: Feature
    randomised: str | None
    continues: tuple[bool, bool]  # whether the study had a second decision after each first treatment
    overlaps: tuple[Overlap, Overlap]
    features: tuple[Feature, ...]  # in the order in which the overlaps number them
    id: str | None
    origin: Origin

    @property
    def columns(self) -> tuple[str, ...]:
        names = self.id, *self.baseline.columns, *self.later.columns, self.treatment.column, *self.interim.columns
        return tuple(name for name in (*names, self.randomised) if name is not None)

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """`recommend_1` rests on the baseline alone; `supported` is about the latest decision that a row is due."""
        import pandas as pd

        from primum.intake.patients import identifiers

        history, familiar = read(self.baseline, frame)
        score = self.first.score(history, len(frame))
        supported = familiar & self.has_overlap(0, history, len(frame)) & ~np.isnan(score)
        treat1 = supported & (score > 0)
        due, given = self.second_decision_due(frame)
        treat2 = np.zeros(len(frame), dtype=bool)
        if due.any():
            history, familiar = read(Encoding(self.later.inputs + self.interim.inputs), frame, history)
            history[self.treatment_feature] = given
            score = np.where(
                given == treat1, *(rule.score(history, len(frame)) for rule in (self.second, self.otherwise))
            )
            supported &= ~due | (familiar & self.has_overlap(1, history, len(frame)) & ~np.isnan(score))
            treat2 = supported & (score > 0)
        decisions = {
            "recommend_1": treat1.astype(np.int64),
            "recommend_2": pd.arrays.IntegerArray(treat2.astype(np.int64), ~due),
            "supported": supported,
        }
        named = {name: series.array for name, series in identifiers(frame, self.id).items()}
        return pd.DataFrame(named | decisions, index=frame.index)

    def has_overlap(self, stage: int, history: History, rows: int) -> Bools:
        overlap = self.overlaps[stage]
        x = np.zeros((rows, max(overlap.features, default=-1) + 1))
        for position in overlap.features:
            x[:, position] = history[self.features[position]]
        return overlap.holds(x)

    def second_decision_due(self, frame: "pd.DataFrame") -> tuple[Bools, Floats]:
        """Which rows have reached the second decision, and the first treatment that each had."""
        from primum.intake.patients import blank, has_column, recorded_treatment, yes_no

        if not any(has_column(frame, name) for name in self.interim.columns or (self.treatment.column,)):
            return np.zeros(len(frame), dtype=bool), np.zeros(len(frame))
        given = recorded_treatment(frame, self.treatment)
        due = ((given == 0) & self.continues[0]) | ((given == 1) & self.continues[1])
        confirmed = self.randomised is not None and has_column(frame, self.randomised)
        if self.randomised is not None and confirmed:
            due &= yes_no(frame, self.randomised) == 1
        # A row that is said to be at the second decision may have blanks, if the study's patients had them too.
        blanks_studied = all(any(f.kind == "blank" for f in item.features) for item in self.interim.inputs)
        if self.interim.inputs and not (confirmed and blanks_studied):
            due &= ~np.all([blank(frame, name) for name in self.interim.columns], axis=0)
        return due, np.nan_to_num(given)


def read(
    encoding: Encoding, frame: "pd.DataFrame", earlier: History | None = None
) -> tuple[dict[Feature, Floats], Bools]:
    x, familiar = encoding.transform(frame)
    return {**(earlier or {}), **dict(zip(encoding.features, x.T, strict=True))}, np.asarray(familiar.all(axis=1))
