from dataclasses import replace

import numpy as np
import pytest

from primum import engine
from primum.simulate import SCENARIOS
from primum.study.study_file import parse_study

ONE_DECISION = {"repeats": 1, "grid": {"beta": [0.5]}}


@pytest.mark.parametrize(
    ("name", "settings", "fold"),
    [
        ("threshold", ONE_DECISION, 2),
        ("two_harms_yes_no", ONE_DECISION | {"targeting": "alternating"}, 2),
        ("drugs", ONE_DECISION | {"targeting": "alternating", "max_iter": 1}, 0),
        ("survival", ONE_DECISION, 1),
        ("planted", ONE_DECISION | {"rule": "tree"}, 5),
        ("capped", {}, 3),
    ],
)
def test_outcomes_inside_a_fold_do_not_shape_its_policies(name, settings, fold):
    scenario = SCENARIOS[name]
    study = parse_study(scenario.study() | settings)
    cohort = engine.prepare(scenario.draw(800, 1), study)
    overlaps = engine.find_overlaps(cohort, study)

    def policies(cohort):
        fits = engine.fit(cohort, study, overlaps, fold)
        paths = engine.solve(cohort, study, overlaps, fits, fold).values()
        return fits[0], [(path.knots, path.positions.tolist()) for (path,) in paths]

    def shuffled(rows):
        order = np.arange(800)
        order[rows] = np.random.default_rng(0).permutation(rows)
        measurements = [
            replace(each, values=each.values[order], status=None if each.status is None else each.status[order])
            for each in cohort.measurements
        ]
        return replace(cohort, measurements=tuple(measurements))

    fit, before = policies(cohort)
    assert policies(shuffled(fit.rows[fit.held_out]))[1] == before
    assert policies(shuffled(fit.rows[fit.train][:200]))[1] != before
