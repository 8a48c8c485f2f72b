"""What the summary says of a search's path: its candidates, its cells, and where the chosen one lies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from primum.certify.certificate import Certificate
from primum.certify.finalists import Candidate
from primum.estimate.quantities import SHARE
from primum.study.settings import Study
from primum.summary.entries import Entry, effect_entries, share_of


def path_entries(certificate: Certificate, chosen_entry: Entry | None, study: Study) -> list[Entry]:
    """From safest to boldest, with the chosen policy among them. Empty with no limit."""
    if not study.limits:
        return []
    chosen = certificate.chosen
    fixed = [chosen] if chosen is not None and chosen.arm else []
    entries = {}
    for candidate in (*certificate.path, *fixed):
        is_chosen = chosen is not None and candidate.is_same_policy(chosen)
        entry = effect_entries(candidate.effects, study)
        entry["treated_share"] = share_of(candidate.effects[SHARE].estimate[0])
        if is_chosen and chosen_entry is not None:
            entry = {key: chosen_entry[key] for key in entry}
        if entry["treated_share"] > 0:
            policy = candidate.arm or id(candidate)  # a fixed policy is listed once, however often it is reached
            entries[policy] = entry | {"passed": candidate.passed or is_chosen, "chosen": is_chosen}
    return list(entries.values())


def tuning_of(candidate: Candidate) -> dict[str, float]:
    """Its β and λ, where its search has them. Between two knots, λ is interpolated as the weights are."""
    if candidate.refit is None or not candidate.refit.path.cells:
        return {}
    path = candidate.refit.path
    position = path.positions[path.candidates_at(np.array([candidate.level]))[0]]
    multiplier = np.interp(position, np.arange(len(path.cells)), [cell["multiplier"] for cell in path.cells])
    return {"beta": path.knots[0][0].beta or 0.0, "lambda": float(multiplier)}


def grid_entries(certificates: Mapping[str, Certificate]) -> list[dict[str, Any]]:
    """The refit's cells. A path's first knot only repeats its second."""
    return [
        {"policy": name, "beta": path.knots[0][0].beta or 0.0, **cell}
        for name, certificate in certificates.items()
        for path in certificate.refits
        for cell in path.cells[1:]
    ]
