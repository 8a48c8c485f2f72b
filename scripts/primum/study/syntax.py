"""Reading the terms and conditions of a study file. They are parsed and checked, and never run as code."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from primum.study.errors import StudyError
from primum.study.settings import AMONG_TREATED, Study
from primum.study.wording import Faults, name_key, nearest

LEARNED = "learned"  # the name of the learned regime
LONGEST_TEXT = 1000
MOST_CROSSINGS = 5  # each `*` can double the number of terms

NAME = r"(?:`[^`]+`|[^\W\d][\w.]*)"
NUMBER = r"-?\d+(?:\.\d+)?"
POWER = rf"({NAME})\s*(?:\*\*|\^)\s*([2-4])\b"
FUNCTION = re.compile(
    rf"I\(\s*(?P<power>{NAME})\s*\*\*\s*(?P<exponent>[2-4])\s*\)"
    rf"|I\(\s*(?P<above>{NAME})\s*>\s*(?P<limit>{NUMBER})\s*\)"
    rf"|log\(\s*(?P<log>{NAME})\s*\)"
    rf"|C\(\s*(?P<levels>{NAME})\s*\)"
)
ALLOWED_TERMS = "column names, a:b, a*b, a + b, I(x**2), I(x > 3), log(x) and C(x)"

CONDITION_NODES = (
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div),
    *(ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.Name, ast.Load, ast.Constant),
)
CONSTANT_CONDITIONS = {"always": True, "true": True, "never": False, "false": False}

Operation = Literal["value", "power", "log", "above", "levels"]


@dataclass(frozen=True)
class Part:
    """One factor of a term, as the user wrote it."""

    column: str
    operation: Operation = "value"
    constant: float = 0.0


Product = tuple[Part, ...]


def known_columns(study: Study, stage: int) -> list[str]:
    """What has been recorded when the decision of this stage (from 0) is taken."""
    earlier = [name for before in study.stages[:stage] for name in (*before.covariates, before.treatment.column)]
    return [*earlier, *study.stages[stage].covariates]


def default_terms(study: Study, stage: int) -> tuple[str, ...]:
    """The stage's own covariates, and the treatment before it."""
    previous = (study.stages[stage - 1].treatment.column,) if stage else ()
    return (*study.stages[stage].covariates, *previous)


def rule_columns(study: Study, stage: int) -> tuple[str, ...]:
    """The columns that the stage's rule may read."""
    settings, known = study.stages[stage], known_columns(study, stage)
    entries = settings.effect_modifiers if settings.rule_inputs is None else settings.rule_inputs
    if entries is None:
        return default_terms(study, stage)
    if len(study.stages) == 1:
        return entries
    products = [product for entry in entries for product in parse_terms(entry, known)]
    return tuple(dict.fromkeys(part.column for product in products for part in product))


def require_known(name: str, known: Sequence[str]) -> str:
    """The study's own spelling of a name."""
    if name in known:
        return name
    if matches := [column for column in known if name_key(column) == name_key(name)]:
        return matches[0]
    raise StudyError(f"{name!r} is not a covariate or treatment recorded before this decision.{nearest(name, known)}")


def parse_terms(entry: str, known: Sequence[str]) -> list[Product]:
    """The products of columns that one entry of `effect_modifiers` or `rule_inputs` stands for."""
    if entry in known or name_key(entry) in map(name_key, known):
        return [(Part(require_known(entry, known)),)]
    if len(entry) > LONGEST_TEXT:
        raise StudyError(f"it is longer than {LONGEST_TEXT} characters.")
    # To a formula library x**2 is x crossed with itself, which is x; to its user it is a square.
    formula = re.sub(rf"I\(\s*{POWER}\s*\)|{POWER}", lambda m: f"I({m[1] or m[3]}**{m[2] or m[4]})", entry)
    skeleton = re.sub(NAME, "x", FUNCTION.sub("x", formula))
    if not re.fullmatch(r"[x+:*()\s]+", skeleton) or re.search(r"[x)]\s*[x(]|\*\s*\*", skeleton):
        raise StudyError(f"a term may only use {ALLOWED_TERMS}. Put a name with spaces in `backticks`.")
    if skeleton.count("*") > MOST_CROSSINGS or (skeleton.count("(") and skeleton.count(":") > MOST_CROSSINGS):
        raise StudyError(f"it crosses more than {MOST_CROSSINGS + 1} factors.")

    from formulaic import Formula
    from formulaic.errors import FormulaicError

    try:
        terms = list(Formula(f"0 + {formula}"))
    except (FormulaicError, SyntaxError) as error:
        raise StudyError(f"it is not a formula of {ALLOWED_TERMS}.") from error
    return [tuple(parse_part(factor.expr, known) for factor in term.factors) for term in terms]


def parse_part(text: str, known: Sequence[str]) -> Part:
    call = None if text in known else FUNCTION.fullmatch(text)
    if call is None:
        return Part(require_known(text, known))
    operations: tuple[Operation, ...] = ("power", "above", "log", "levels")
    operation = next(name for name in operations if call[name])
    constant = float(call["exponent"] or call["limit"] or 0)
    return Part(require_known(call[operation].strip("`"), known), operation, constant)


def parse_condition(text: str, known: Sequence[str] | None = None) -> ast.expr:
    """A tree of comparisons, arithmetic, `and`, `or` and `not`, whose names are columns: any, or the `known`."""
    if text.strip().lower() in CONSTANT_CONDITIONS:
        return ast.Constant(CONSTANT_CONDITIONS[text.strip().lower()])
    quoted = {f"_quoted_{index}": name for index, name in enumerate(re.findall("`([^`]+)`", text))}
    placeholders = iter(quoted)
    fault = StudyError("write always, never, or comparisons such as age > 60 and sex == 'F', joined by and, or, not.")
    try:
        tree = ast.parse(re.sub("`[^`]+`", lambda _: next(placeholders), text).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise fault from error
    nodes = list(ast.walk(tree))
    if len(text) > LONGEST_TEXT or len(nodes) > LONGEST_TEXT // 2:
        raise StudyError("the condition is too long.")
    if not all(isinstance(node, CONDITION_NODES) for node in nodes):
        raise fault
    for node in nodes:
        if isinstance(node, ast.Name):
            name = quoted.get(node.id, node.id)
            node.id = name if known is None else require_known(name, known)
        elif isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str):
            raise fault
    return tree


def names_in(tree: ast.expr) -> tuple[str, ...]:
    return tuple(dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)))


def faults(study: Study) -> Faults:
    """What is wrong with a study's terms and conditions, whatever its data."""
    found = Faults([f"The regime name {LEARNED!r} is taken by the learned rules."] if LEARNED in study.regimes else [])
    for index, stage in enumerate(study.stages):
        known = known_columns(study, index)
        for key, entries in ("effect_modifiers", stage.effect_modifiers), ("rule_inputs", stage.rule_inputs):
            for entry in entries if entries and len(study.stages) > 1 else ():
                with found.gathered(f"Stage {index + 1}, `{key}` entry {entry[:80]!r}"):
                    parse_terms(entry, known)
        for name, rules in study.regimes.items():
            for _, condition in rules[index]:
                with found.gathered(f"Regime {name!r}" + (f", stage {index + 1}" if len(study.stages) > 1 else "")):
                    parse_condition(condition, known)
    for event in study.adverse_events:
        if event.among and event.among != AMONG_TREATED:
            with found.gathered(f"`among` of {event.name!r} is `treated` or a condition on the baseline"):
                parse_condition(event.among, known_columns(study, 0))
    if isinstance(study.subset, str):
        with found.gathered("`subset`"):
            parse_condition(study.subset)
    return found
