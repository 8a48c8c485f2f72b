"""A stage's key must cover every setting that the stage reads, or a rerun would keep a stale file."""

import dataclasses

import pandas as pd
import pytest
from primum.design import design_of
from running import Workspace

from primum.data.clean import clean
from primum.study.settings import Study
from primum.study.study_file import parse_study_file
from primum.workflow.plan import AFTER_CLEANING, make_plan
from primum.workflow.resources import scaled

SETTINGS = {field.name for field in dataclasses.fields(Study)}


def settings_read(study, stage):
    read = set()

    class Watched(Study):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    return stage(Watched(**vars(study))), read & SETTINGS


@pytest.fixture
def source_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, **changes: parse_study_file(Workspace.of_example(name, tmp_path, 400, **changes).settings)


@pytest.mark.parametrize(
    ("example", "changes"),
    [
        ("ivf", {}),
        ("ivf", {"targeting": "alternating", "max_treated_share": 0.5}),
        ("ivf", {"rule": "tree"}),
        ("alcohol", {}),
        ("alcohol", {"search": "direct", "max_treated_share": 0.5}),
    ],
)
def test_each_stage_reads_only_the_settings_in_its_key(source_of, example, changes):
    source = source_of(example, **changes)
    study, design = source.study, design_of(source.study)
    covered = SETTINGS - AFTER_CLEANING
    cohort, read = settings_read(study, lambda watched: clean(pd.read_csv(source.data), watched))
    assert "stages" in read and read <= covered
    fit, read = settings_read(study, lambda watched: design.fit(cohort, watched, 0))
    assert read <= covered
    covered |= set(design.SOLVE_SETTINGS)
    _, read = settings_read(study, lambda watched: [design.solve(cohort, watched, fit, t) for t in design.tasks(study)])
    assert read <= covered


def test_every_setting_renews_the_result(source_of):
    source = source_of("ivf")
    plan = make_plan(source, [])
    for name in SETTINGS - {"stages", "learners", "betas"}:
        changed = dataclasses.replace(source, study=dataclasses.replace(source.study, **{name: "other"}))
        assert make_plan(changed, []).keys.result != plan.keys.result, name


def test_the_way_a_file_is_read_renews_the_cohort(source_of):
    assert make_plan(source_of("ivf"), []).keys.cohort != make_plan(source_of("ivf", decimal=","), []).keys.cohort


def test_new_sas_labels_renew_the_cohort(source_of, tmp_path):
    (tmp_path / "trial.sas7bdat").write_bytes(b"table")
    source, keys = dataclasses.replace(source_of("ivf"), data=tmp_path / "trial.sas7bdat"), set()
    for labels in (b"old", b"new"):
        (tmp_path / "formats.sas7bcat").write_bytes(labels)
        keys.add(make_plan(source, []).keys.cohort)
    assert len(keys) == 2


def test_resources_follow_the_input_and_double_on_a_retry():
    files = dataclasses.make_dataclass("Files", ["size_mb"])
    memory = scaled(1000, 10, other_mb=5)
    assert [memory(None, files(size), attempt) for size, attempt in [(0, 1), (100, 1), (100, 3)]] == [1050, 2050, 8200]
