"""Who meets a condition that the user wrote: in `subset`, in `among`, or in a regime."""

import ast
import re
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cells import YES_NO, level_key
from primum.data.cohort import Cohort, Decision
from primum.data.columns import Column, Columns
from primum.study.errors import StudyError
from primum.study.settings import Study
from primum.study.syntax import known_columns, names_in, parse_condition
from primum.study.wording import listing, quote

ARITHMETIC: dict[type, Any] = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
ORDER: dict[type, Any] = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal}
EQUALITY: dict[type, Any] = {ast.Eq: np.equal, ast.NotEq: np.not_equal}
GRADE = re.compile(r"(?:[^\W\d]+ )?(-?\d+(?:\.\d+)?)(?: ?[^\W\d]+)?")  # as in 3, Grade 3 or 20 mg
RARE = "(rare levels)"


def holds(text: str, cohort: Cohort, study: Study, stage: int) -> Bools:
    """Who meets a condition on what is known at this stage (from 0)."""
    tree = parse_condition(text, known_columns(study, stage))
    return truth(tree, {name: _recorded(cohort, name) for name in names_in(tree)}, len(cohort))


def written_arms(cohort: Cohort, study: Study, name: str) -> tuple[Ints, ...]:
    """The arm at each stage under one of the user's regimes, given the history that each patient had."""
    arms = []
    for stage, (rule, decision) in enumerate(zip(study.regimes[name], cohort.decisions, strict=True)):
        arm = np.zeros(len(cohort), dtype=np.int64)
        for given, condition in reversed(rule):  # the first match wins
            arm[holds(condition, cohort, study, stage) & decision.due] = given
        arms.append(arm)
    return tuple(arms)


def truth(tree: ast.expr, columns: Columns, count: int) -> Bools:
    """A parsed condition for every row. A comparison with a blank is false."""
    return _Reader(columns, count).truth(tree)


@dataclass(frozen=True)
class _Reader:
    columns: Columns
    count: int

    def truth(self, node: ast.expr) -> Bools:
        match node:
            case ast.BoolOp(op, values):
                return reduce(np.logical_and if isinstance(op, ast.And) else np.logical_or, map(self.truth, values))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.truth(operand)
            case ast.Compare(left, ops, rights):
                return reduce(np.logical_and, map(self.compare, [left, *rights], ops, rights))
            case ast.Constant(bool() as value):
                return np.full(self.count, value)
            case ast.Name(name) if self.columns[name].is_yes_no:
                return np.asarray(self.columns[name].yes_no == 1)
        raise StudyError(f"{ast.unparse(node)} is not true or false; compare it with something.")

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Bools:
        for one, other in (left, right), (right, left):
            if type(operator) in EQUALITY and isinstance(one, ast.Name) and (value := _literal(other)) is not None:
                column = self.columns[one.id]
                if isinstance(value, str) or column.labels or column.words.any():
                    same = _has_level(column, str(value))
                    return same if isinstance(operator, ast.Eq) else ~same & ~column.blank
        a, b = self.number(left), self.number(right)
        return np.asarray((ORDER | EQUALITY)[type(operator)](a, b) & ~np.isnan(a) & ~np.isnan(b))

    def number(self, node: ast.expr) -> Floats:
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return np.full(self.count, float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.number(operand)
            case ast.BinOp(left, op, right):
                with np.errstate(all="ignore"):
                    return np.asarray(ARITHMETIC[type(op)](self.number(left), self.number(right)))
            case ast.Name(name):
                return _numbers(self.columns[name])
            case ast.Compare() | ast.BoolOp():
                return self.truth(node).astype(float)
        raise StudyError(f"{ast.unparse(node)} is not a number.")


def _numbers(column: Column) -> Floats:
    """Grades 0 to 4 saved with the codes 1 to 5 are the grades. So are doses that name their arms."""
    grades = [GRADE.fullmatch(label) for label in column.levels.labels] if column.fully_labelled else []
    if grades and all(grades):
        return column.levels.spread([float(grade[1]) for grade in grades if grade], np.nan)
    return column.yes_no if column.words.any() and column.is_yes_no else column.as_numbers()


def _literal(node: ast.expr) -> str | float | None:
    match node:
        case ast.Constant(str() | int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
    return None


def _has_level(column: Column, level: str) -> Bools:
    """A level's name comes before a code that is spelt alike. A level that no one has is a slip."""
    if column.labels and (key := level_key(level)) in column.levels.keys:
        return np.asarray(column.levels.codes == column.levels.keys.index(key))
    if not (found := column.among([level])).any():
        has = "numbers" if column.has_more_levels_than(1000) else listing(column.levels.labels)
        raise StudyError(f"{quote(column.name)} has no level {quote(level)}; it has {has}.")
    return found


def _recorded(cohort: Cohort, name: str) -> Column:
    """A treatment or a covariate of the cohort, as a column again."""
    for decision in cohort.decisions:
        if name == decision.treatment.column:
            labels = {str(arm): label for arm, label in enumerate(decision.arms)}
            return Column(name, pd.Series(decision.arm), cohort.rows, labels)
        if name in decision.encoding.columns:
            index = decision.encoding.columns.index(name)
            item = decision.encoding.inputs[index]
            series, codes = _decoded(decision, index), dict(item.codes) if item.kind == "yes_no" else {}
            if codes:  # where the file had 1 for No, so does the user's condition
                series = series.map({YES_NO[level_key(label)]: float(code) for code, label in codes.items()})
            return Column(name, series, cohort.rows, codes, keep_case=item.keep_case)
    raise StudyError(f"{quote(name)} is constant or blank.")


def _decoded(decision: Decision, index: int) -> pd.Series:
    item = decision.encoding.inputs[index]
    x = dict(zip(item.features, decision.x[:, decision.encoding.positions([item.column])].T, strict=True))
    familiar = decision.familiar[:, index]
    blank = next((values == 1 for feature, values in x.items() if feature.kind == "blank"), ~familiar & ~decision.due)
    valued = {feature.level: values for feature, values in x.items() if feature.kind != "blank"}
    if item.kind != "text":
        constant = np.full(len(blank), item.low)
        return pd.Series(next(iter(valued.values()), constant)).mask(blank)
    codes = familiar.astype(np.int64)  # of two levels, the commonest has no feature
    for code, level in enumerate(item.levels, 1):
        if level in valued:
            codes[valued[level] == 1] = code
    return pd.Series(np.array([RARE, *item.levels], dtype=object)[codes], dtype="string[pyarrow]").mask(blank)
