"""Bringing a policy of format 1, which had a layout for each design, to the present one."""

from typing import Any

import msgspec
import numpy as np

from primum.data.encoding import Feature
from primum.policies.atoms import Slope
from primum.policies.boxes import Box
from primum.policies.support import Region, Support

Plain = dict[str, Any]
WIDEST_LOG_ODDS = float(np.log(99))


def migrated(design: str, old: Plain) -> Plain:
    stages = {"one_decision": one_stage, "two_decisions": two_stages}[design](old)
    smooth = hull_rule(old, old["smooth_score"]) | {"beta": old["beta"]} if design == "one_decision" else None
    return {"id": old["id"], "stages": stages, "smooth": smooth, "origin": old["origin"]}


def one_stage(old: Plain) -> list[Plain]:
    return [
        {
            "treatment": unnamed_treatment(old["origin"]["arms"][0]),
            "encoding": old["encoding"],
            "support": support(features_of(old["encoding"]["inputs"]), old["overlap"]),
            "rule": hull_rule(old, old["score"]) | {"threshold": old["threshold"]},
        }
    ]


def two_stages(old: Plain) -> list[Plain]:
    names, given = old["origin"]["arms"], old["treatment"]
    arms = [{"name": name, "levels": given[key]} for name, key in zip(names[0], ("control", "treated"), strict=True)]
    first = {
        "treatment": {"column": given["column"], "arms": arms},
        "encoding": old["baseline"],
        "support": support(old["features"], old["overlaps"][0]),
        "rule": linear_rule(old["first"]),
    }
    features = [*old["features"], old["treatment_feature"]]
    ended = [
        [{"feature": len(features) - 1, "above": bool(arm), "threshold": 0.5}]
        for arm, continues in enumerate(old["continues"])
        if not continues
    ]
    second = {
        "treatment": unnamed_treatment(names[1]),
        "encoding": {"inputs": [item for key in ("baseline", "later", "interim") for item in old[key]["inputs"]]},
        "support": support(features, old["overlaps"][1], ended),
        "rule": linear_rule(old["second"]),
        "off_path": linear_rule(old["otherwise"]),
        "interim": [item["column"] for item in old["interim"]["inputs"]],
        "randomised": old["randomised"],
    }
    return [first, second]


def unnamed_treatment(names: list[str]) -> Plain:
    """The last treatment's column was not stored, as no decision reads it."""
    return {"column": "", "arms": [{"name": name} for name in names]}


def features_of(inputs: list[Plain]) -> list[Plain]:
    return [feature for item in inputs for feature in item["features"]]


def hull_rule(old: Plain, score: Plain) -> Plain:
    features = features_of([item for item in old["encoding"]["inputs"] if item["column"] in old["rule_inputs"]])
    return {"basis": {"type": "atoms", "features": features, **score["atoms"]}, "weights": [score["weights"]]}


def linear_rule(old: Plain) -> Plain:
    basis = {"type": "terms", "terms": old["terms"]}
    return {"basis": basis, "weights": [[0.0, *old["coefficients"]]], "threshold": old["threshold"]}


def support(features: list[Plain], overlap: Plain, never_due: Any = ()) -> Any:
    """The treatment was barred inside the regions, and where its log odds were extreme either way."""
    slopes, positions = np.array(overlap["slopes"]), tuple(range(len(overlap["slopes"])))
    extremes = tuple(
        Slope(WIDEST_LOG_ODDS + sign * overlap["intercept"], positions, tuple((sign * slopes).tolist()))
        for sign in ((1, -1) if positions else ())
    )
    barred, ended = (msgspec.convert(boxes, tuple[Box, ...]) for boxes in (overlap["regions"], never_due))
    named = msgspec.convert(features, tuple[Feature, ...])
    return msgspec.to_builtins(Support.of(named, (Region(), Region(barred, extremes)), Region(ended)))
