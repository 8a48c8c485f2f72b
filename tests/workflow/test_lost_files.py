"""Primum replaces, moves and deletes only what it wrote."""

import base64
import shutil

import pytest

from primum import StudyError
from primum.study.study_file import parse_study_file
from primum.workflow import folder, ownership
from primum.workflow.ownership import RESULTS
from primum.workflow.plan import make_plan

OLD_KEY = "0123456789abcdef"


def write(output, files):
    for name, text in files.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_text(text)
    return files


def publish(output, files):
    with ownership.publishing(output) as scratch:
        write(scratch, files)


def contents(output):
    files = (path for path in output.rglob("*") if path.is_file() and ownership.STATE not in path.parts)
    return {path.relative_to(output).as_posix(): path.read_text() for path in files}


def test_the_users_files_outlive_a_failed_run_and_a_new_study(again):
    models = next(again.output.glob("clean/*")).name
    names = ["previous/notes.txt", "previous/report.html", "figures/mine.png", "figures/mine.svg", "notes.txt"]
    names += [
        "logs/clean.log",
        "logs/report.log",
        "benchmarks/clean.tsv",
        "clean/cohort.parquet",
        "grid/fold_0.parquet",
    ]
    names += [f"clean/{models}/look.R", f"grid/{OLD_KEY}/mine.parquet", f"delivery/{OLD_KEY}/mine", ".partial-notes"]
    theirs = write(again.output, {name: f"my {name}" for name in names})
    settings, report = again.settings, (again.output / "report.html").read_bytes()
    again.change(weight="absent")
    assert again.attempt().returncode == 1
    assert (again.output / "previous-2" / "report.html").read_bytes() == report
    again.settings = settings
    again.change(seed=2)
    again.run()
    assert {name: (again.output / name).read_text() for name in theirs} == theirs
    assert not (again.output / "previous-2").exists()
    assert [path.name for path in (again.output / "clean" / models).iterdir()] == ["look.R"]


def test_a_run_refuses_a_report_that_was_written_over_and_leaves_it(again):
    (again.output / "report.html").write_text("my notes")
    done = again.attempt()
    assert done.returncode == 1 and "report.html, which Primum did not write" in done.stderr
    assert (again.output / "report.html").read_text() == "my notes"


@pytest.mark.parametrize("named", [[], ["{output}/report.html"], ["{output}/summary.json"]])
def test_snakemakes_report_replaces_nothing(finished, named):
    before = finished.stamps("*")
    done = finished.attempt("--report", *(name.replace("{output}", str(finished.output)) for name in named))
    assert done.returncode == 1 and "--report jobs.html" in done.stderr
    assert finished.stamps("*") == before


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.parametrize("visited", [False, True], ids=["new folder", "after a run that delivered nothing"])
def test_someone_elses_file_with_the_name_of_a_result_is_refused(tmp_path, name, visited):
    if visited:
        folder.lock(tmp_path).close()
    theirs = write(tmp_path, {name: "mine"})
    with pytest.raises(StudyError, match=f"holds {name}, which Primum did not write"):
        ownership.claim(tmp_path, RESULTS)
    folder.set_aside(tmp_path, None)
    assert contents(tmp_path) == theirs


@pytest.mark.parametrize("make", [lambda path: path.mkdir(), lambda path: path.symlink_to("absent")])
def test_a_folder_or_link_with_the_name_of_a_result_is_refused(tmp_path, make):
    make(tmp_path / "report.html")
    with pytest.raises(StudyError, match="did not write"):
        ownership.claim(tmp_path, RESULTS)


def test_a_figure_that_the_user_edited_is_neither_moved_nor_replaced(tmp_path):
    publish(tmp_path, {"report.html": "old", "figures/a.svg": "old", "figures/b.svg": "old"})
    write(tmp_path, {"figures/a.svg": "edited"})
    folder.set_aside(tmp_path, None)
    with pytest.raises(StudyError, match="figures/a.svg"):
        publish(tmp_path, {"report.html": "new", "figures/a.svg": "new"})
    moved = {"previous/report.html": "old", "previous/figures/b.svg": "old"}
    assert contents(tmp_path) == {"figures/a.svg": "edited"} | moved


def test_the_users_copies_of_results_are_theirs(tmp_path):
    publish(tmp_path, {"report.html": "old"})
    (tmp_path / "previous").mkdir()
    for name in ("previous/report.html", "report-may.html"):
        shutil.copy(tmp_path / "report.html", tmp_path / name)
    folder.set_aside(tmp_path, None)
    ownership.discard(tmp_path)
    assert contents(tmp_path) == {"previous/report.html": "old", "report-may.html": "old"}


def test_a_failed_block_publishes_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), ownership.publishing(tmp_path) as scratch:
        write(scratch, {"summary.json": "half"})
        raise ZeroDivisionError
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_folder_of_version_0_1_is_taken_over_but_for_the_users_files(fresh, monkeypatch):
    page = f'<img src="data:image/svg+xml;base64,{base64.b64encode(b"<svg/>").decode()}"> Made by Primum 0.1.0.'
    ours = dict.fromkeys(RESULTS, "") | {"report.html": page, "figures/gain.svg": "<svg/>", "figures/gain.pdf": ""}
    between = ["clean/K/cohort.parquet", "grid/K/fold_0/smooth_beta_0.05.parquet", "delivery/K/plan.parquet"]
    between += ["delivery/K/delivered", "delivery/K/verdict.txt"]
    write(fresh.output, ours | {name.replace("K", OLD_KEY): "" for name in between})
    theirs = write(fresh.output, {"figures/mine.svg": "<svg>mine</svg>", "figures/mine.pdf": "mine"})
    monkeypatch.chdir(fresh.folder)
    plan = make_plan(parse_study_file(fresh.settings))
    ownership.claim(fresh.output, RESULTS)
    folder.prepare(fresh.output, plan)
    folder.set_aside(fresh.output, plan)
    folder.tidy(fresh.output, plan)
    assert contents(fresh.output) == theirs
