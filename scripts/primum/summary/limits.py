"""Which limits bind, and what loosening them would gain."""

from typing import Any

import numpy as np

from primum.certify.certificate import Certificate
from primum.search.prices import PricedPlan, plan_for
from primum.search.training import Training
from primum.study.settings import Budget, Study

LOOSENING = 0.25  # the summary says what a limit this much wider would gain


def budget_name(budget: Budget) -> str:
    return "max_treated_share" if budget.arm is None else f"max_treated_share: {budget.arm}"


def limit_entries(certificate: Certificate, training: Training, plan: PricedPlan, study: Study) -> list[dict[str, Any]]:
    """Where the walk was stopped, a limit binds if the models put a price on it, or if it stopped the chosen rule."""
    names = [
        *((event.name, "cap") for event in study.adverse_events),
        *((budget_name(b), "budget") for b in study.budgets),
    ]
    stop, chosen, entries = certificate.stopped_by, certificate.chosen, []
    for index, ((name, kind), limit) in enumerate(zip(names, study.limits, strict=True)):
        binds, loosened = False, None
        if stop is not None and not (chosen and chosen.arm and len(certificate.fixed) == 1):
            binds = bool(stop.upper[index] > limit or (chosen and plan.prices[index] > 0))
        if binds and chosen and limit > 0:
            extra = LOOSENING * limit / training.unit * (np.arange(len(names)) == index)
            if training.room[index] != limit:  # among the treated, the room grows with their number
                extra *= chosen.effects[-1].estimate
            wider = round(limit * (1 + LOOSENING), 12)
            gained = max(plan_for(training, extra).gain - plan.gain, 0.0)
            loosened = {"limit": min(wider, 1.0) if limit <= 1 and kind == "budget" else wider, "extra_gain": gained}
        entries.append({"name": name, "kind": kind, "limit": limit, "binds": binds, "loosened": loosened})
    return entries
