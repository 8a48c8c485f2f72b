"""Which limits bind, and what loosening them would gain."""

import numpy as np

from primum.certify.certificate import Certificate
from primum.certify.finalists import Candidate
from primum.estimate.quantities import SHARE
from primum.search.prices import PricedPlan, plan_for
from primum.search.training import Training
from primum.study.settings import Budget, Study
from primum.summary.entries import Entry

LOOSENING = 0.25  # the summary says what a limit this much wider would gain


def budget_name(budget: Budget) -> str:
    return "max_treated_share" if budget.arm is None else f"max_treated_share: {budget.arm}"


def limit_entries(certificate: Certificate, training: Training, plan: PricedPlan, study: Study) -> list[Entry]:
    """Where the walk was stopped, a limit binds if it stopped the walk, or if the models put a price on it."""
    names = [*(event.name for event in study.adverse_events), *map(budget_name, study.budgets)]
    stop, chosen, entries = certificate.stopped_by, certificate.chosen, []
    if chosen is not None and chosen.arm and len(certificate.fixed) == 1:
        stop = None  # everyone gets the only treatment, so nothing was held back
    for index, (name, limit) in enumerate(zip(names, study.limits, strict=True)):
        kind = "cap" if index < len(study.caps) else "budget"
        binds = stop is not None and bool(stop.upper[index] > limit or (chosen and plan.prices[index] > 0))
        loosened = None
        if binds and chosen and limit > 0:
            wider = round(limit * (1 + LOOSENING), 12)
            loosened = {
                "limit": min(wider, 1.0) if kind == "budget" else wider,
                "extra_gain": max(loosened_gain(training, index, chosen) - plan.gain, 0.0),
            }
        entries.append({"name": name, "kind": kind, "limit": limit, "binds": binds, "loosened": loosened})
    return entries


def loosened_gain(training: Training, index: int, chosen: Candidate) -> float:
    """By the models, with this one limit wider."""
    extra = LOOSENING * training.limits / training.unit * (np.arange(len(training.limits)) == index)
    if training.scorer.quantities[1 + index].among_treated:  # the room grows with their number
        extra *= chosen.effects[SHARE].estimate
    return plan_for(training, extra).gain
