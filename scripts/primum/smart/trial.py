"""A cohort laid out as a two-stage trial."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.arrays import Bools, Floats, Ints
from primum.cohort import Cohort
from primum.encoding import Feature, Input
from primum.errors import StudyError
from primum.folds import assign_folds
from primum.intervals import Sampling
from primum.overlap import Overlap
from primum.smart.basis import Basis, build_basis
from primum.smart.syntax import known_columns
from primum.smart.terms import History
from primum.study import Study


@dataclass(frozen=True, kw_only=True)
class TrialStage:
    x: Floats  # everything recorded before this decision
    randomised: Bools
    treated: Floats
    modifiers: Basis


@dataclass(frozen=True, kw_only=True)
class Trial:
    first: TrialStage
    second: TrialStage
    endpoints: Floats  # the outcome, then each adverse event; NaN where blank
    sampling: Sampling
    fold: Ints

    @property
    def stages(self) -> tuple[TrialStage, TrialStage]:
        return self.first, self.second

    @property
    def sequence(self) -> Ints:
        """Each patient's path through the design: 3·A1, plus 0 if not randomised again, else 1 + A2."""
        return sequence_of(self.first.treated, self.second.randomised, self.second.treated)


@dataclass(frozen=True)
class RuleInputs:
    basis: Basis
    columns: tuple[str, ...]  # those of its terms, and those that show whether there is overlap
    eligible: Bools  # randomised at this stage, and like those studied in all that the rules have looked at


def sequence_of(treated1: Floats, randomised: Bools, treated2: Floats) -> Ints:
    return np.asarray(3 * treated1 + randomised + treated2).astype(np.int64)


def first_treatment(cohort: Cohort, study: Study) -> Feature:
    """The first treatment as an input to the second decision."""
    name = cohort.decisions[0].arms[1]
    return Feature(column=study.stages[0].treatment.column, kind="level", level=name)


def history_of(cohort: Cohort, study: Study) -> History:
    """Each feature's values, in the order of the second stage's `x`, which begins with the first stage's."""
    history: dict[Feature, Floats] = {}
    for decision in cohort.decisions:
        history |= dict(zip(decision.encoding.features, decision.x.T, strict=True))
    return history | {first_treatment(cohort, study): cohort.decisions[0].treated}


def inputs_of(cohort: Cohort) -> dict[str, Input]:
    return {item.column: item for decision in cohort.decisions for item in decision.encoding.inputs}


def basis_of(cohort: Cohort, study: Study, index: int, *, for_rule: bool) -> Basis:
    """The terms that the user named, or else the defaults."""
    stage, treatment = study.stages[index], first_treatment(cohort, study)
    key, entries = "effect_modifiers", stage.effect_modifiers
    if for_rule and stage.rule_inputs is not None:
        key, entries = "rule_inputs", stage.rule_inputs
    if entries is None:
        entries = (*stage.covariates, treatment.column) if index else stage.covariates
    inputs = inputs_of(cohort)
    inputs[treatment.column] = Input(column=treatment.column, kind="yes_no", features=(treatment,))
    randomised = cohort.decisions[index].randomised
    try:
        return build_basis(entries, known_columns(study, index), inputs, history_of(cohort, study), randomised)
    except StudyError as error:
        raise StudyError(f"Stage {index + 1}, `{key}`: {error}") from error


def trial_of(cohort: Cohort, study: Study) -> Trial:
    first, second = cohort.decisions
    recorded = first.x, np.column_stack([first.x, second.x, first.treated])
    stages = [
        TrialStage(
            x=x,
            randomised=decision.randomised,
            treated=decision.treated,
            modifiers=basis_of(cohort, study, index, for_rule=False),
        )
        for index, (decision, x) in enumerate(zip(cohort.decisions, recorded, strict=True))
    ]
    sequence = sequence_of(first.treated, second.randomised, second.treated)
    return Trial(
        first=stages[0],
        second=stages[1],
        endpoints=np.column_stack(cohort.endpoints),
        sampling=cohort.sampling,
        fold=assign_folds(sequence, cohort.sampling.cluster, study.folds, study.seed),
    )


def rule_inputs_of(cohort: Cohort, study: Study, trial: Trial, overlaps: Sequence[Overlap]) -> tuple[RuleInputs, ...]:
    inputs, supported = [], np.ones(len(cohort), dtype=bool)
    features = tuple(history_of(cohort, study))
    for index, (stage, overlap) in enumerate(zip(trial.stages, overlaps, strict=True)):
        basis = basis_of(cohort, study, index, for_rule=True)
        columns = tuple(sorted(basis.columns | {features[position].column for position in overlap.features}))
        supported = supported & overlap.holds(stage.x)
        for decision in cohort.decisions[: index + 1]:
            supported &= decision.familiar[:, [name in columns for name in decision.encoding.columns]].all(axis=1)
        inputs.append(RuleInputs(basis, columns, supported & stage.randomised))
    return tuple(inputs)
