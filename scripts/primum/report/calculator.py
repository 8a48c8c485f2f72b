"""The form for one patient, and the policy's own data for its script, `templates/calculator.js`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from primum.data.encoding import Input
from primum.policies.policy import Policy
from primum.report.groups import Patients
from primum.report.names import Names
from primum.report.words import exact


@dataclass(frozen=True)
class Field:
    column: str
    name: str
    hint: str
    options: tuple[tuple[int, str], ...] = ()  # none for a number
    studied: tuple[float, ...] = ()  # the range of all but the most extreme patients


def calculator_of(policy: Policy, patients: Sequence[Patients], names: Names) -> dict[str, Any]:
    """Each input is asked for once, at the first decision that reads it."""
    stages, asked = [], set[str]()
    for stage, due in zip(policy.stages, patients, strict=True):
        fields = [field_of(item, due, names) for item in stage.encoding.inputs if item.column not in asked]
        stages.append({"fields": fields, "asks_if_due": stage.needs_mark or stage.randomised is not None})
        asked.update(stage.encoding.columns)
    return {"stages": stages, "policy": msgspec.to_builtins(policy.stages)}


def field_of(item: Input, patients: Patients, names: Names) -> Field:
    name = names.with_unit(item.column)
    optional = "May be left empty." if any(feature.kind == "blank" for feature in item.features) else ""
    if item.kind == "number":
        studied = patients.quantiles(item, (0.002, 0.998))
        low, high = map(exact, studied or (item.low, item.high))
        return Field(item.column, name, f"Studied: about {low} to {high}. {optional}", studied=studied)
    options = [(place, names.level(item.column, level)) for place, level in enumerate(item.levels or ("no", "yes"))]
    if item.kind == "text":
        options = [*sorted(options, key=lambda option: option[1].casefold()), (-1, "something else")]
    return Field(item.column, name, optional, tuple(options))
