from dataclasses import replace

import numpy as np
import pytest
from primum.single import stages

from primum.data.clean import clean
from primum.simulate.one_decision import SCENARIOS, simulate
from primum.study.study_file import parse_study


@pytest.mark.parametrize("targeting", ["none", "alternating"])
@pytest.mark.parametrize("name", ["threshold", "two_harms_yes_no"])
def test_outcomes_inside_a_fold_do_not_shape_its_policies(name, targeting):
    scenario = SCENARIOS[name]
    study = parse_study(scenario.study() | {"targeting": targeting, "repeats": 1, "grid": {"beta": [0.5]}})
    cohort = clean(simulate(scenario, 800, 1), study)

    def policies(cohort):
        fit = stages.fit(cohort, study, 2)
        rows = [stages.solve(None, study, fit, task)[0] for task in stages.tasks(study)]
        return fit.splits[0], [(row.knots.tobytes(), row.positions.tobytes()) for row in rows]

    def altered(rows):
        outcome, harms = cohort.outcome.copy(), cohort.harms.copy()
        outcome[rows], harms[rows] = 7 - 20 * outcome[rows], 1 - harms[rows]
        outcome[rows[0]] = np.nan
        return replace(cohort, outcome=outcome, harms=harms)

    split, before = policies(cohort)
    split_after, after = policies(altered(split.held_out))
    assert (split_after.training.atoms, after) == (split.training.atoms, before)
    assert policies(altered(np.setdiff1d(np.arange(800), split.held_out)[:20]))[1] != before
