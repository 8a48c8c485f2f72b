"""Primum as a Snakemake workflow among others."""

import json
import subprocess

from running import ROOT, SNAKEMAKE

OUTER = """
module first:
    snakefile: {snakefile!r}
    config: {{"study": "first.yaml"}}

module second:
    snakefile: {snakefile!r}
    config: {second!r}

use rule * from first as first_*
use rule * from second as second_*

rule both:
    default_target: True
    input: rules.first_deliver.output.summary, "two/summary.json", "two/report.html"
    output: "both.txt"
    shell: "cat {{input[0]:q}} {{input[1]:q}} > {{output}}"
"""


def snakemake(folder, *flags, start=SNAKEMAKE):
    done = subprocess.run([*start, *flags], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_example_passes_the_linter_in_another_directory(tmp_path):
    assert "good condition" in snakemake(ROOT, "--lint", "--directory", tmp_path).stderr
    assert (tmp_path / "results" / "doses").is_dir()


def test_paths_in_the_study_are_taken_from_the_directory(finished, again, tmp_path):
    (again.output / "summary.json").unlink()
    again.run("--directory", again.folder, cwd=tmp_path)
    assert again.result_bytes() == finished.result_bytes()
    assert [path.name for path in tmp_path.iterdir()] == [again.folder.name]


def test_another_workflow_uses_two_studies_as_modules(finished, fresh):
    fresh.data.rename(fresh.folder / "trial.csv")
    study = fresh.settings | {"data": "trial.csv"}
    (fresh.folder / "first.yaml").write_text(json.dumps(study | {"output": "one"}))
    outer = OUTER.format(snakefile=str(ROOT / "Snakefile"), second=study | {"output": "two", "seed": 2})
    (fresh.folder / "Snakefile").write_text(outer)
    snakemake(fresh.folder, "--cores", "2", start=SNAKEMAKE[:-2])
    one, two = ((fresh.folder / name / "summary.json").read_bytes() for name in ("one", "two"))
    assert one == finished.result_bytes()["summary.json"] != two
    assert (fresh.folder / "both.txt").read_bytes() == one + two

    (fresh.folder / "first.yaml").write_text(json.dumps(study | {"output": "one", "confidence": 0.9}))
    planned = snakemake(fresh.folder, "--dry-run", start=SNAKEMAKE[:-2]).stdout
    assert "first_grid" in planned and "nuisance " not in planned and "second_" not in planned
