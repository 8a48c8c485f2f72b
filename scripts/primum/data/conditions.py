"""The fixed regimes of a study: those embedded in its design, and those that the user wrote."""

import ast
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.data.columns import level_key
from primum.data.encoding import Feature, Input
from primum.smart.trial import history_of, inputs_of
from primum.smart.values import Regime
from primum.study.errors import StudyError
from primum.study.settings import Study
from primum.study.syntax import known_columns, parse_condition

ARITHMETIC: dict[type, Any] = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
ORDER: dict[type, Any] = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal}
EQUALITY: dict[type, Any] = {ast.Eq: np.equal, ast.NotEq: np.not_equal}


def embedded_regimes(cohort: Cohort, study: Study) -> dict[str, Regime]:
    """A first treatment after which no one was randomised again makes one regime, not two."""
    (first, second), (name1, name2) = cohort.decisions, (stage.treatment.column for stage in study.stages)
    regimes = {}
    for a1, arm1 in enumerate(first.arms):
        treat1, name = np.full(len(cohort), bool(a1)), f"{name1} = {arm1}"
        if second.randomised[first.treated == a1].any():
            for a2, arm2 in enumerate(second.arms):
                regimes[f"{name}, then {name2} = {arm2}"] = Regime(treat1, second.randomised & bool(a2))
        else:
            regimes[name] = Regime(treat1, np.zeros(len(cohort), dtype=bool))
    return regimes


def written_regime(cohort: Cohort, study: Study, name: str) -> Regime:
    reader, decisions = ConditionReader(cohort, study), []
    for index, (text, decision) in enumerate(zip(study.regimes[name], cohort.decisions, strict=True)):
        try:
            decisions.append(reader.truth(parse_condition(text, known_columns(study, index))) & decision.randomised)
        except StudyError as error:
            raise StudyError(f"Regime {name!r}, stage {index + 1}: {error}") from error
    return Regime(*decisions)


@dataclass(frozen=True)
class ConditionReader:
    """Works out a parsed condition for every patient. A comparison with a blank is false."""

    cohort: Cohort
    study: Study

    def truth(self, node: ast.expr) -> Bools:
        match node:
            case ast.BoolOp(op, values):
                return reduce(np.logical_and if isinstance(op, ast.And) else np.logical_or, map(self.truth, values))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.truth(operand)
            case ast.Compare(left, ops, rights):
                return reduce(np.logical_and, map(self.compare, [left, *rights], ops, rights))
            case ast.Constant(bool() as value):
                return np.full(len(self.cohort), value)
            case ast.Name(name) if "yes" in self.levels(name) or name == self.treatment:
                return np.asarray(self.number(node) == 1)
        raise StudyError(f"{ast.unparse(node)} is not true or false; compare it with something.")

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Bools:
        match left, right:
            case (ast.Name(name), ast.Constant(value)) | (ast.Constant(value), ast.Name(name)):
                if type(operator) in EQUALITY and (isinstance(value, str) or self.is_text(name)):
                    same = self.level(name, str(value))
                    return np.asarray(same == isinstance(operator, ast.Eq))
        a, b = self.number(left), self.number(right)
        return np.asarray((ORDER | EQUALITY)[type(operator)](a, b) & ~np.isnan(a) & ~np.isnan(b))

    def number(self, node: ast.expr) -> Floats:
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return np.full(len(self.cohort), float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.number(operand)
            case ast.BinOp(left, op, right):
                with np.errstate(all="ignore"):
                    return np.asarray(ARITHMETIC[type(op)](self.number(left), self.number(right)))
            case ast.Name(name) if name == self.treatment:
                return self.cohort.decisions[0].treated
            case ast.Name(name) if not self.is_text(name) and self.source(name).features[0].kind != "blank":
                return self.unless_blank(name, self.values(self.source(name).features[0]))
            case ast.Compare() | ast.BoolOp():
                return self.truth(node).astype(float)
        raise StudyError(f"{ast.unparse(node)} is not a number that varies among the patients.")

    def level(self, name: str, wanted: str) -> Floats:
        levels = self.levels(name)
        for level, values in levels.items():
            if level_key(level) == level_key(wanted):
                return values
        raise StudyError(f"{name!r} has no level {wanted!r} that enough patients share; it has {list(levels)}.")

    def levels(self, name: str) -> dict[str, Floats]:
        """1 where the column has each level, and NaN where it is blank."""
        if name == self.treatment:
            given, treatment = self.cohort.decisions[0].treated, self.study.stages[0].treatment
            if len(treatment.control) > 1 or len(treatment.treated) > 1:
                return {}
            return dict(zip(self.cohort.decisions[0].arms, (1 - given, given), strict=True))
        source = self.source(name)
        levels = {f.level: self.unless_blank(name, self.values(f)) for f in source.features if f.level is not None}
        if len(levels) == 1 and (source.kind == "yes_no" or len(source.levels) == 2):
            (other,) = levels.values()
            levels.setdefault(source.levels[0] if source.levels else "no", 1 - other)
        return levels

    @property
    def treatment(self) -> str:
        return self.study.stages[0].treatment.column

    def is_text(self, name: str) -> bool:
        return name != self.treatment and self.source(name).kind == "text"

    def source(self, name: str) -> Input:
        if name not in inputs_of(self.cohort):
            raise StudyError(f"{name!r} is constant or blank.")
        return inputs_of(self.cohort)[name]

    def values(self, feature: Feature) -> Floats:
        return history_of(self.cohort, self.study)[feature]

    def unless_blank(self, name: str, values: Floats) -> Floats:
        blank = Feature(column=name, kind="blank")
        return np.where(self.values(blank) == 1, np.nan, values) if blank in self.source(name).features else values
