"""A step's key must cover all that it reads, or a rerun would keep a stale file; and no more, or it would refit."""

import dataclasses
import shutil

import pandas as pd
import pytest
from running import Workspace

from primum import engine
from primum.study.settings import Study
from primum.study.study_file import parse_study_file
from primum.workflow import plan
from primum.workflow.plan import NOT_FOR_GRID, NOT_FOR_MODELS, make_plan
from primum.workflow.resources import scaled

SETTINGS = {field.name for field in dataclasses.fields(Study)}
EVERY_KEY = ["models", "grid", "result", "delivery"]


def watched(study, read):
    class Watched(Study):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    return Watched(**vars(study))


def renewed(before, after):
    return [name for name in EVERY_KEY if getattr(before.keys, name) != getattr(after.keys, name)]


@pytest.fixture
def source_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, **changes: parse_study_file(Workspace.of_example(name, tmp_path, 600, **changes).settings)


@pytest.mark.parametrize(
    ("example", "changes"),
    [
        ("ivf", {"targeting": "alternating", "max_treated_share": 0.5}),
        ("doses", {"rule": "tree"}),
        ("alcohol", {"search": "direct", "max_treated_share": 0.5}),
    ],
)
def test_each_step_reads_only_the_settings_in_its_key(source_of, example, changes):
    source, read = source_of(example, **changes), set()
    study = watched(source.study, read)
    cohort = engine.prepare(pd.read_csv(source.data), study)
    overlaps = engine.find_overlaps(cohort, study)
    fits = {fold: engine.fit(cohort, study, overlaps, fold) for fold in study.all_folds}
    assert "stages" in read and not read & NOT_FOR_MODELS
    for fold, of_fold in fits.items():
        engine.solve(cohort, study, overlaps, of_fold, fold)
    assert "caps" in read and not read & NOT_FOR_GRID


def test_every_setting_renews_the_result_and_those_of_the_search_keep_the_models(source_of):
    source = source_of("ivf")
    before, changes = make_plan(source), {}
    for name in SETTINGS - {"outcome", "adverse_events"}:
        study = dataclasses.replace(source.study, **{name: "other"})
        changes[name] = renewed(before, make_plan(dataclasses.replace(source, study=study)))
    assert all("result" in keys for keys in changes.values())
    assert all(changes[name] == EVERY_KEY[1:] for name in ("caps", "budgets", "confidence", "search"))
    assert all(changes[name] == EVERY_KEY[2:] for name in ("labels", "title"))


def test_code_renews_its_own_step_and_those_after_it(source_of, tmp_path, monkeypatch):
    source = source_of("ivf")
    before = make_plan(source)
    monkeypatch.setattr(plan, "PACKAGE", shutil.copytree(plan.PACKAGE, tmp_path / "copy"))
    firsts = {"cli.py": 4, "report/templates/report.css": 3, "certify/__init__.py": 2, "search/path.py": 1}
    for name, first in (firsts | {"estimate/fit.py": 0, "data/clean.py": 0, "engine.py": 0}).items():
        (plan.PACKAGE / name).write_text("edited")
        assert renewed(before, before := make_plan(source)) == EVERY_KEY[first:], name


def test_every_part_of_the_package_that_a_job_runs_is_in_a_key():
    parts = {path.name for path in plan.PACKAGE.iterdir() if path.name != "__pycache__"}
    keyed = {*plan.MODEL_CODE, *plan.GRID_CODE, *plan.RESULT_CODE, *plan.REPORT_CODE}
    outside_jobs = {"__main__.py", "cli.py", "commands.py", "evaluation.py", "simulate", "py.typed"}
    assert parts - outside_jobs == keyed


def test_the_way_a_file_is_read_renews_everything(source_of):
    assert renewed(make_plan(source_of("ivf")), make_plan(source_of("ivf", decimal=","))) == EVERY_KEY


@pytest.mark.parametrize("name", ["events.sas7bdat", "formats.sas7bcat"])
def test_a_joined_table_or_its_labels_renew_everything(source_of, tmp_path, name):
    for each in ("events.sas7bdat", "formats.sas7bcat"):
        (tmp_path / each).write_bytes(b"old")
    source = source_of("ivf", adverse_events=[{"data": "events.sas7bdat", "name": "any", "max_added_risk": 0.1}])
    before = make_plan(source)
    (tmp_path / name).write_bytes(b"new")
    assert renewed(before, make_plan(source)) == EVERY_KEY


def test_resources_follow_the_input_and_double_on_a_retry():
    files = dataclasses.make_dataclass("Files", ["size_mb"])
    memory = scaled(1000, 10, other_mb=5)
    assert [memory(None, files(size), attempt) for size, attempt in [(0, 1), (100, 1), (100, 3)]] == [1050, 2050, 8200]
