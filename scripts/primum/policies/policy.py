"""The policy that a study delivers: a rule for each stage, and all that is needed to apply it to a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.encoding import Codes, Encoding
from primum.data.history import History, given_history
from primum.policies.origin import Origin
from primum.policies.rule import Rule, best_arm, chances_from
from primum.policies.support import Support, has_choice
from primum.study.settings import Treatment

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class StagePolicy:
    treatment: Treatment
    encoding: Encoding  # every covariate that this decision reads, whenever it was measured
    support: Support
    rule: Rule
    off_path: Rule | None = None  # for a patient who did not get what an earlier rule said
    interim: tuple[str, ...] = ()  # the encoding's columns that were measured since the decision before
    randomised: str | None = None
    # Some of the study's patients were not due, and nothing in their history showed it. So a row is due only where
    # `randomised` says so, or where this treatment is recorded.
    needs_mark: bool = False
    treatment_codes: Codes = ()  # for yes and no, where the study's file had codes of its own
    randomised_codes: Codes = ()

    def history(self, frame: "pd.DataFrame", given: History) -> tuple[History, Bools]:
        """And whether each patient's values are like those studied."""
        from primum.data.covariates import transform

        x, familiar = transform(self.encoding, frame)
        return History(self.encoding.features, x).then(given), np.asarray(familiar.all(axis=1))

    def recorded(self, frame: "pd.DataFrame") -> tuple[Floats, Bools]:
        """The arm given (NaN where there is none), and whether the cell holds an arm that was not studied."""
        from primum.data.patients import has_column, recorded_treatment

        if has_column(frame, self.treatment.column):
            return recorded_treatment(frame, self.treatment, self.treatment_codes)
        return np.full(len(frame), np.nan), np.zeros(len(frame), dtype=bool)

    def reached(self, frame: "pd.DataFrame") -> tuple[Bools, bool]:
        """The rows whose own columns do not rule this later decision out, and whether `randomised` spoke for them."""
        from primum.data.patients import blank, has_column, yes_no

        if self.interim and not any(has_column(frame, name) for name in self.interim):
            return np.zeros(len(frame), dtype=bool), False
        marked = self.randomised is not None and has_column(frame, self.randomised)
        reached = np.ones(len(frame), dtype=bool)
        if self.randomised and marked:
            reached = yes_no(frame, self.randomised, self.randomised_codes) == 1
        # A row that is marked as due may have blanks, if the study's patients had them too.
        blanks_studied = all(item.features[-1].kind == "blank" for item in self.encoding.only(self.interim).inputs)
        if self.interim and not (marked and blanks_studied):
            reached &= ~np.all([blank(frame, name) for name in self.interim], axis=0)
        return reached, marked

    def choices(
        self, frame: "pd.DataFrame", given: History, on_path: Bools, *, first: bool
    ) -> tuple[Ints, Bools, Bools]:
        """Each row's best arm, whether the study supports a choice for it, and whether its kind is ever due one."""
        history, familiar = self.history(frame, given)
        tried, scores = self.support.tried(history), self.rule.scores(history)
        if self.off_path is not None:
            scores = np.where(on_path, scores, self.off_path.scores(history))
        able = familiar & has_choice(tried, first=first) & ~np.isnan(scores).any(axis=0)
        return best_arm(scores, tried)[0], able, self.support.ever_due(history)


@dataclass(frozen=True, kw_only=True)
class Policy:
    id: str | None
    stages: tuple[StagePolicy, ...]
    smooth: Rule | None = None  # with one decision, unless it is withheld
    withheld: bool = False  # the rules were not certified, so every decision is the control
    origin: Origin

    @property
    def baseline(self) -> Encoding:
        """What the first decision reads."""
        return self.stages[0].encoding

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `predict` reads."""
        names: list[str | None] = [self.id]
        for stage in self.stages:
            recorded = stage is not self.stages[-1] or stage.needs_mark
            names += [*stage.encoding.columns, stage.randomised, stage.treatment.column if recorded else None]
        return tuple(dict.fromkeys(name for name in names if name is not None))

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """One row of decisions for each row of `frame`, whose columns are found by name."""
        import pandas as pd

        from primum.data.patients import identifiers

        decisions = self.decide_once(frame) if len(self.stages) == 1 else self.decide_in_turn(frame)
        named = {name: series.array for name, series in identifiers(frame, self.id).items()}
        return pd.DataFrame(named | decisions, index=frame.index)

    def decide_once(self, frame: "pd.DataFrame") -> dict[str, Any]:
        (stage,) = self.stages
        history, familiar = stage.history(frame, History((), np.empty((len(frame), 0))))
        tried, scores = stage.support.tried(history), stage.rule.scores(history)
        supported = familiar & has_choice(tried, first=True)
        arm = best_arm(scores, tried)[0] * (supported & (not self.withheld))
        smooth = (self.smooth or Rule.fixed(0, len(tried))).scores(history)
        chances = chances_from(smooth, tried & supported, self.smooth.beta if self.smooth else None)[1:]
        decisions = {
            "recommend": arm,
            "probability": np.clip(chances.sum(axis=0), 0, 1) * supported,
            "score": np.clip(best_arm(scores[1:], tried[1:] | ~supported)[1], -1, 1),
            "supported": supported,
        }
        if stage.treatment.listed:
            smooth_arm = (1 + chances.argmax(axis=0)) * (decisions["probability"] > 0)
            decisions |= {"arm": arm_names(stage, arm), "smooth_arm": arm_names(stage, smooth_arm)}
        return decisions

    def decide_in_turn(self, frame: "pd.DataFrame") -> dict[str, Any]:
        """Each decision rests on the treatments that were recorded before it, and is blank where it is not due."""
        import pandas as pd

        from primum.data.patients import recorded_treatment

        everyone = np.ones(len(frame), dtype=bool)
        given = History((), np.empty((len(frame), 0)))
        supported, on_path, settled = everyone, everyone, everyone  # settled: each earlier treatment is known
        decisions, names = {}, {}
        for number, stage in enumerate(self.stages, start=1):
            first, last = number == 1, number == len(self.stages)
            reached, marked = (everyone, True) if first else stage.reached(frame)
            due, arm = reached & settled, np.zeros(len(frame), dtype=np.int64)
            recorded, unknown = stage.recorded(frame) if stage.needs_mark or not last else (arm, ~everyone)
            if reached.any() and stage.interim:  # measured since the first treatment, which the table must then hold
                recorded_treatment(frame, self.stages[0].treatment, self.stages[0].treatment_codes)

            if due.any():
                best, able, ever_due = stage.choices(frame, given, on_path, first=first)
                unclear = due & ever_due & np.isnan(recorded) & (stage.needs_mark and not marked)
                due = due & ever_due & ~unclear
                supported = supported & ~unclear & (able | ~due)
                arm = best * (due & supported & (not self.withheld))
            decisions[f"recommend_{number}"] = arm if first else pd.arrays.IntegerArray(arm, ~due)
            names[f"arm_{number}"] = arm_names(stage, np.where(due, arm, -1))

            if not last:
                had = np.nan_to_num(recorded).astype(np.int64)
                given, on_path = given.then(given_history(stage.treatment, had)), on_path & (had == arm)
                # A blank treatment was skipped, unless this decision is known to be due or nothing later could show it.
                awaited = due & np.isnan(recorded) & (marked or not self.stages[number].interim)
                settled, supported = settled & ~awaited & ~unknown, supported & ~unknown
        listed = any(stage.treatment.listed for stage in self.stages)
        return decisions | {"supported": supported} | (names if listed else {})


def arm_names(stage: StagePolicy, arm: Ints) -> Any:
    """Blank for −1."""
    import pandas as pd

    return pd.array(stage.treatment.names, dtype="str").take(arm, allow_fill=True)
