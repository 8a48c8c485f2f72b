"""The terms of one stage's effect model or rule, and the bends that they may take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.data.encoding import Input
from primum.data.history import History, given_features
from primum.policies.terms import Factor, Term, Terms, expand, label_of
from primum.study.errors import StudyError
from primum.study.settings import AMONG_TREATED, Study
from primum.study.syntax import Part, default_terms, known_columns, parse_terms

FEWEST_DIFFERENT = 5  # patients; an effect that rests on fewer has no honest standard error
ALIASED = 1e-10  # the share of a term's variance that the earlier terms must leave unexplained
KNOTS = np.arange(1, 12) / 12  # quantiles
NEGLIGIBLE = 0.004  # of the variance: a bend that explains less is not worth printing


@dataclass(frozen=True)
class Spline:
    """How one number may bend: at each knot its slope may change, or it may step."""

    line: Term
    kinks: tuple[Term, ...]
    steps: tuple[Term, ...]


@dataclass(frozen=True)
class StageTerms:
    terms: tuple[Term, ...]
    curves: tuple[Spline, ...]  # none where the user named the terms
    dropped: tuple[str, ...]  # entries that add nothing among the patients who were due

    @property
    def bends(self) -> tuple[Term, ...]:
        return tuple(term for curve in self.curves for term in (*curve.kinks, *curve.steps))


@dataclass(frozen=True)
class Standardised:
    z: Floats  # patients by (1, standardised terms); all zero for those who do not count
    centre: Floats
    scale: Floats

    @property
    def to_user_units(self) -> Floats:
        """The matrix that turns coefficients on `z` into an intercept and coefficients on the terms."""
        matrix = np.diag(np.append(1, 1 / self.scale))
        matrix[0, 1:] = -self.centre / self.scale
        return matrix


def standardise(terms: Sequence[Term], history: History, counted: Bools) -> Standardised:
    z, count = Terms(tuple(terms)).values(history), max(counted.sum(), 1)
    z[:, ~counted] = 0
    values = z[1:]
    centre = values.sum(axis=1) / count
    np.subtract(values, centre[:, None], out=values, where=counted)
    scale = np.sqrt(np.einsum("ji,ji->j", values, values) / count)
    scale[scale <= 1e-12 * np.abs(centre)] = np.inf
    values /= scale[:, None]
    return Standardised(z.T, centre, scale)


def stage_terms(cohort: Cohort, study: Study, index: int, *, for_rule: bool = False) -> StageTerms:
    """The terms that the user named, or else the defaults. No outcome is read."""
    settings, history, due = study.stages[index], cohort.histories[index], cohort.decisions[index].due
    key, named = "effect_modifiers", settings.effect_modifiers
    if for_rule and settings.rule_inputs is not None:
        key, named = "rule_inputs", settings.rule_inputs
    entries = default_terms(study, index) if named is None else named
    if for_rule and named is None and (study.budgets or any(e.among == AMONG_TREATED for e in study.adverse_events)):
        # Such a limit counts a patient once, so a later treatment costs less after any earlier one.
        entries = tuple(dict.fromkeys([*entries, *(before.treatment.column for before in study.stages[:index])]))
    try:
        owners = expand_entries(entries, known_columns(study, index), inputs_of(cohort))
        terms = informative(list(owners), history.take(due))
    except StudyError as error:
        raise StudyError(f"Stage {index + 1}, `{key}`: {error}") from error
    numbers = [term for term in terms if named is None and term[0].feature.kind == "number"]
    curves = [curve_of(term, history[term[0].feature][due]) for term in numbers]
    used = {owners[term] for term in terms}
    dropped = tuple(entry for entry in entries if entry not in used)
    return StageTerms(terms, tuple(curve for curve in curves if curve.kinks), dropped)


def inputs_of(cohort: Cohort) -> dict[str, Input]:
    inputs = {item.column: item for decision in cohort.decisions for item in decision.encoding.inputs}
    for treatment in (decision.treatment for decision in cohort.decisions):
        inputs[treatment.column] = Input(column=treatment.column, kind="yes_no", features=given_features(treatment))
    return inputs


def expand_entries(entries: Sequence[str], known: Sequence[str], inputs: dict[str, Input]) -> dict[Term, str]:
    """Each term, with the first entry that stands for it."""
    owners: dict[Term, str] = {}
    for entry in entries:
        try:
            for parts in [(Part(entry),)] if entry in known else parse_terms(entry, known):
                owners |= {term: entry for term in expand(parts, inputs) if term not in owners}
        except StudyError as error:
            raise StudyError(f"{entry!r}: {error}") from error
    return owners


def informative(terms: Sequence[Term], history: History) -> tuple[Term, ...]:
    """The terms that vary among enough patients, and that no earlier ones explain."""
    varying = []
    for term, values in zip(terms, Terms(tuple(terms)).values(history)[1:], strict=True):
        if not np.isfinite(values).all():
            raise StudyError(f"{label_of(term)} does not exist for every patient; a logarithm needs positive values.")
        if np.sum(values != np.median(values)) >= FEWEST_DIFFERENT:
            varying.append(term)
    z = standardise(varying, history, np.ones(len(history), dtype=bool)).z[:, 1:]
    return tuple(varying[index] for index in independent_columns(z.T @ z))


def independent_columns(gram: Floats) -> list[int]:
    """The columns that no earlier ones explain. Pivoting would be free to drop an earlier one instead."""
    kept, cholesky = [], np.zeros_like(gram)
    least = ALIASED * gram.diagonal().max(initial=0)
    for index in range(len(gram)):
        left = gram[index:, index] - cholesky[index:, :index] @ cholesky[index, :index]
        if left[0] > least:
            kept.append(index)
            cholesky[index:, index] = left / np.sqrt(left[0])
    return kept


def curve_of(line: Term, x: Floats) -> Spline:
    """Knots at quantiles, rounded to a tenth of their spread or finer."""
    quantiles, feature = np.quantile(x, KNOTS, method="lower"), line[0].feature
    decimals = 1 - int(np.floor(np.log10(np.ptp(quantiles) or x.std())))
    knots = sorted({round(quantile, decimals) + 0.0 for quantile in quantiles.tolist()})
    knots = [knot for knot in knots if np.sum(x > knot) >= FEWEST_DIFFERENT]
    kinks = tuple((Factor(feature, "excess", knot),) for knot in knots if np.sum(x < knot) >= FEWEST_DIFFERENT)
    steps = tuple((Factor(feature, "above", knot),) for knot in knots if np.sum(x <= knot) >= FEWEST_DIFFERENT)
    return Spline(line, kinks, steps)


def fewest_terms(lines: Sequence[Term], bends: Sequence[Term], history: History, targets: Floats) -> tuple[Term, ...]:
    """Those that describe `targets` (patients by any number), with a bend only for what no straight line explains."""
    everyone, terms = np.ones(len(history), dtype=bool), (*lines, *bends)
    z, targets = standardise(terms, history, everyone).z[:, 1:], targets - targets.mean(axis=0)
    both = np.hstack([z[:, len(lines) :], targets])
    both -= z[:, : len(lines)] @ np.linalg.lstsq(z[:, : len(lines)], both, rcond=None)[0]
    negligible = NEGLIGIBLE * np.sum(targets**2)
    bent = forward_selection(both[:, : len(bends)], both[:, len(bends) :], negligible)
    offered = [*range(len(lines)), *(len(lines) + index for index in bent)]
    return tuple(terms[offered[index]] for index in sorted(forward_selection(z[:, offered], targets, negligible / 4)))


def forward_selection(z: Floats, targets: Floats, negligible: float) -> list[int]:
    """Add the column that explains most of what is left, while that is more than negligible and more than chance."""
    chosen: list[int] = []
    sizes, units = np.sum(z**2, axis=0), np.empty((0, len(z)))  # what the chosen leave of each column, and their span
    while len(chosen) < z.shape[1]:
        gains = np.sum((targets.T @ z) ** 2, axis=0) / np.where(sizes > 1e-8 * len(z), sizes, np.inf)
        best = int(np.argmax(gains))
        if gains[best] <= max(negligible, 2 * np.log(z.shape[1]) * np.sum(targets**2) / len(z)):
            break
        chosen.append(best)
        unit = z[:, best] - units @ z[:, best] @ units
        unit /= np.linalg.norm(unit)
        sizes, units = sizes - (unit @ z) ** 2, np.vstack([units, unit])
        targets = targets - np.outer(unit, unit @ targets)
    return chosen
