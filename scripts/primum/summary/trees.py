"""A tree as nested questions, in the user's words and units."""

from typing import Any

from primum.data.arrays import Bools
from primum.data.cohort import Cohort
from primum.data.encoding import Feature
from primum.policies.tree import Fork, Node, Tree


def described(tree: Tree, cohort: Cohort, stage: int = 0) -> dict[str, Any]:
    """A leaf's `share` is of the study's patients who were due this decision."""
    decision, history = cohort.decisions[stage], cohort.histories[stage]
    mass = cohort.sampling.only(decision.due).mass

    def entry(node: Node, here: Bools) -> dict[str, Any]:
        if not isinstance(node, Fork):
            return {"treat": node > 0, "arm": decision.arms[node], "share": float(mass @ here)}
        feature, above = node.feature, history[node.feature] > node.threshold
        if_yes, if_no = answers(feature, node.threshold, cohort)
        return {
            "question": if_yes,
            "if_yes": if_yes,
            "if_no": if_no,
            "column": feature.column,
            "threshold": node.threshold if feature.kind == "number" else None,
            "level": feature.level,
            "yes": entry(node.above, here & above),
            "no": entry(node.below, here & ~above),
        }

    return entry(tree.root, decision.due)


def answers(feature: Feature, threshold: float, cohort: Cohort) -> tuple[str, str]:
    """Wherever the study had blanks, the words say which way they go."""
    name = feature.column
    if feature.kind == "blank":
        return f"{name} is blank", f"{name} is recorded"
    yes, no = f"{name} is {feature.level}", f"{name} is not {feature.level}"
    item = next((item for d in cohort.decisions for item in d.encoding.inputs if item.column == name), None)
    if item is None:  # an earlier treatment
        return yes, no
    levels = ("yes", "no") if item.kind == "yes_no" else item.levels
    if len(others := [level for level in levels if level != feature.level]) == 1:
        no = f"{name} is {others[0]}"
    if feature.kind == "number":
        yes, no = f"{name} > {threshold:.12g}", f"{name} ≤ {threshold:.12g}"
    if not any(other.kind == "blank" for other in item.features):
        return yes, no
    return (f"{yes}, or blank", no) if feature.kind == "number" and item.fill > threshold else (yes, f"{no}, or blank")
