"""The Parquet between the rules: tables that anyone can open, which give back exactly what was put in."""

import dataclasses
import json
import re

import msgspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from primum import engine
from primum.data.arrays import Floats
from primum.simulate import SCENARIOS
from primum.study.study_file import parse_study
from primum.workflow import parquet, tables
from primum.workflow.parquet import Block


def exactly(value):
    """Tells apart all that could change a result: types, bits, and whether rows or columns come first."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, np.copy(value, "K").flags.c_contiguous, value.tobytes()
    if dataclasses.is_dataclass(value):
        return type(value), [exactly(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, msgspec.Struct):
        return type(value), exactly(msgspec.structs.astuple(value))
    if isinstance(value, dict):
        return [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return [exactly(item) for item in value]
    return repr(value.item() if isinstance(value, np.generic) else value)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("trial_blanks", {"repeats": 2, "targeting": "alternating"}),
        ("drugs", {"rule": "tree"}),
        ("drugs_no_cap", {}),
        ("survival", {}),
        ("capped_20_sites", {}),
        ("pain_clinic_capped", {}),
    ],
)
def test_every_design_comes_back_exactly(tmp_path, name, settings):
    scenario, file = SCENARIOS[name], tmp_path / "table.parquet"
    study = parse_study(scenario.study() | settings | {"folds": 2})

    def holds_no_patient_in_its_metadata():
        return not re.search(rb'"values": \[+[^][]', pq.read_schema(file).metadata[b"primum"])

    with engine.one_thread():
        cohort = engine.prepare(scenario.draw(1200, seed=1), study)
        overlaps = engine.find_overlaps(cohort, study)
        fits = [engine.fit(cohort, study, overlaps, fold) for fold in study.all_folds]
        paths = [engine.solve(cohort, study, overlaps, fits[fold], fold) for fold in study.all_folds]
        tested = engine.select(cohort, study, overlaps, fits, paths)
        result = engine.refit(cohort, study, overlaps, fits, paths, tested)
    tables.write_cohort(file, cohort, overlaps, study)
    assert exactly(tables.read_cohort(file)) == exactly((cohort, overlaps)) and holds_no_patient_in_its_metadata()
    tables.write_fits(file, fits[-1], study)
    assert exactly(tables.read_fits(file)) == exactly(fits[-1]) and holds_no_patient_in_its_metadata()
    tables.write_grid(file, paths[-1])
    assert exactly(tables.read_grid(file)) == exactly(paths[-1])
    tables.write_selection(file, tested)
    assert exactly(tables.read_selection(file)) == exactly(tested)
    tables.write_result(file, result, study)
    back = tables.read_result(file, cohort)
    assert exactly((back.policy, back.evidence)) == exactly((result.policy, result.evidence))
    assert json.dumps(back.summary) == json.dumps(result.summary) and holds_no_patient_in_its_metadata()


def test_a_statistician_can_read_them_in_pandas(finished):
    def table(pattern):
        return pd.concat(map(pd.read_parquet, sorted(finished.output.glob(pattern))))

    data, cohort = pd.read_csv(finished.data), table("clean/*/*")
    assert cohort["x_1:age_years"].tolist() == data["age_years"].tolist()
    assert cohort["arm_1"].tolist() == (data["fsh_dose"] == "high").tolist()
    held_out = table("nuisance/*/*").query("held_out and repeat == 0").sort_values("patient")
    assert held_out["patient"].tolist() == cohort.index.tolist()
    assert (held_out["chance_1:high"] == 0.5).all()
    assert held_out["value:OHSS"].tolist() == cohort["value:OHSS"].tolist()
    grid = table("grid/*/fold_0.parquet")
    assert set(grid["task"]) == {"decision", "smooth_beta_0.1"}
    assert not grid.duplicated(["task", "repeat", "knot"]).any() and grid["treated_share"].between(0, 1.001).all()
    passed = table("select/*/*").query("passed")
    assert len(passed) and all(upper <= 0.03 for (upper,) in passed["upper"])


def test_a_long_table_keeps_each_arrays_order_and_columns_of_one_name(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 7)
    by_rows = np.random.default_rng(1).normal(size=(20, 3))
    by_rows[3] = np.nan, np.inf, -0.0
    value, file = (by_rows, np.asfortranarray(by_rows + 1), np.empty((20, 0))), tmp_path / "table.parquet"
    blocks = [Block("x", array, ["a", "a", "a.b"][: array.shape[1]], patients_first=True) for array in value]
    parquet.write_patients(file, value, [blocks])
    assert exactly(parquet.read_value(file, tuple[Floats, ...])) == exactly(value)
    assert pd.read_parquet(file).shape == (20, 6)
