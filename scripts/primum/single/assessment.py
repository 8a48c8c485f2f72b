"""The effects of decisions that were fixed without these patients."""

import numpy as np
import pandas as pd

from primum.cohort import Cohort
from primum.intervals import Means
from primum.single.fitting import fit_fold
from primum.single.selection import pooled_ledger
from primum.study import Study


def assess(cohort: Cohort, study: Study, decisions: pd.DataFrame) -> tuple[dict[str, Means], float]:
    fits = [fit_fold(cohort, study, fold) for fold in range(study.folds)]
    ledger, overlaps = pooled_ledger(cohort, fits), fits[0].overlap.holds(cohort.decisions[0].x)
    treat = decisions["recommend"].to_numpy(float)
    effects = {"recommended": ledger.effects(treat * overlaps), "treat_all": ledger.effects(overlaps.astype(float))}
    return effects, float(np.average(treat * ~overlaps, weights=cohort.sampling.weight))
