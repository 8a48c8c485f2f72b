"""The workflow and the commands, from a study file to decisions."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from running import PRIMUM, ROOT, SNAKEMAKE, Workspace

import primum
from primum.cli import main
from primum.commands import predict
from primum.policies.policy_file import save_policy
from primum.study.schema import conform, schema
from primum.study.yaml_text import read_yaml
from primum.workflow.ownership import RESULTS
from primum.workflow.run import refuse_shell_syntax


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_a_run_shows_progress_and_ends_with_the_verdict_and_the_report(finished):
    *progress, blank, verdict, report = finished.first_run.stdout.splitlines()
    assert [re.match(r"\[ ?(\d+)/10\] ", line)[1] for line in progress] == list(map(str, range(1, 11)))
    assert not blank and verdict.endswith(".")
    assert report == f"Report: {finished.settings['output']}/report.html"
    assert finished.first_run.stderr == ""
    assert all((finished.output / name).exists() for name in RESULTS)
    made = {path.name for path in finished.folder.iterdir()} - {".snakemake"}
    assert made == {finished.study.name, finished.data.name, finished.output.name}


def test_learn_and_predict_agree_with_the_workflow(finished, tmp_path):
    assert finished.learned().summary == finished.summary
    main(["predict", str(finished.output / "policy.json"), str(finished.data), "-o", str(tmp_path / "new.parquet")])
    recommendations = pd.read_parquet(finished.output / "recommendations.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "new.parquet"), recommendations, check_exact=True)
    assert len(recommendations) == 1000 and recommendations["score"].nunique() > 1


@pytest.mark.parametrize(
    ("start", "fault"), [(SNAKEMAKE, {"confidense": 0.9}), (None, {"cluster": "clinik"})], ids=["settings", "data"]
)
def test_a_fault_is_one_plain_message_before_any_fitting(fresh, start, fault):
    fresh.change(**fault)
    done = fresh.attempt(**({"start": start} if start else {}))
    with pytest.raises(primum.StudyError) as error:
        fresh.learned()
    # Snakemake names its profile before it reads the Snakefile.
    message = re.sub(r"\AUsing workflow specific profile .*\n", "", done.stderr) if start else done.stderr
    assert done.returncode == 1
    assert str(error.value) in message and len(message.splitlines()) == len(str(error.value).splitlines())
    assert not (fresh.output / "nuisance").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--config", "seed=2"], "takes no `--config`"), (["--configfile", ROOT / "config/ivf.yaml"], "one study file")],
)
def test_settings_from_outside_the_study_file_are_refused(fresh, flags, message):
    done = fresh.attempt(*flags)
    assert done.returncode == 1 and message in done.stderr and len(done.stderr.splitlines()) == 1


def test_cores_may_come_before_the_study_and_another_flag_there_is_explained(finished):
    def run(*flags):
        command = [*PRIMUM, "run", *flags, finished.study, "--dry-run"]
        return subprocess.run(command, cwd=finished.folder, capture_output=True, text=True)

    assert run("--cores", "1").returncode == 0
    (message,) = run("--jobs", "1").stderr.splitlines()
    assert message.endswith("flags go after the study file.")


def test_predict_says_when_the_rule_was_withheld(finished, tmp_path):
    policy = primum.load_policy(finished.output / "policy.json")
    for withheld in (False, True):
        save_policy(dataclasses.replace(policy, withheld=withheld), tmp_path / "policy.json")
        said = predict(tmp_path / "policy.json", finished.data, tmp_path / f"{withheld}.csv")
        assert ("no evidence to change current care" in said) == withheld


def test_slurm_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "snakemake_executor_plugin_slurm", None)
    assert "pip install snakemake-executor-plugin-slurm" in refusal("run", "study.yaml", "--slurm")


@pytest.mark.parametrize("character", "'\"`$\\\n")
def test_a_path_that_a_cluster_would_run_through_a_shell_is_refused(character):
    refuse_shell_syntax([Path("/data/a b {c};é")])
    with pytest.raises(primum.StudyError, match="A cluster cannot take"):
        refuse_shell_syntax([Path("/data"), Path(f"/data/a{character}b")])


def test_check_and_init_reach_their_functions(again, monkeypatch, capsys):
    monkeypatch.chdir(again.folder)
    main(["check", str(again.study)])
    assert "1,000" in capsys.readouterr().out
    main(["init", str(again.data), "--header-row", "1"])
    assert again.settings["treatment"]["column"] in (again.folder / "study.yaml").read_text()
    assert "study.yaml" in refusal("init", again.data)
    assert "absent.json" in refusal("predict", "absent.json", again.data, "-o", "decisions.csv")
    assert refusal("check", again.study, "--cores", "2") == 2


def test_evaluate_gives_the_same_summary_from_the_command_and_from_python(again, monkeypatch):
    monkeypatch.chdir(again.folder)
    pd.read_csv(ROOT / "data" / "ivf.csv")[1000:].to_csv(again.data, index=False)
    main(["evaluate", str(again.output / "policy.json"), str(again.study)])
    summary = primum.evaluate(primum.load_policy(again.output / "policy.json"), pd.read_csv(again.data), again.settings)
    assert json.loads((again.output / "evaluation" / "summary.json").read_text()) == summary


def test_the_heparin_trial_keeps_its_cap_and_recovers_its_published_differences(trial_file, tmp_path):
    settings = conform(read_yaml(ROOT / "config" / "heparin.yaml"), schema())
    workspace = Workspace(tmp_path, settings)
    any_dose = {"column": "RXHEP", "treated": ["L", "M", "H"], "control": ["N"], "probability": 0.5}
    workspace.change(data=str(trial_file("ist.csv")), treatment=any_dose)
    workspace.run(start=SNAKEMAKE)
    policies = workspace.summary["policies"]
    gain, risk = policies["treat_all"]["gain"], policies["treat_all"]["added_risk"]["bleed"]
    assert workspace.summary["rows"]["used"] == 19_435
    assert abs(gain["estimate"] - 0.0090) < 0.0026 / 2
    assert abs(risk["estimate"] - 0.0172) < 0.0018 / 2
    assert policies["recommended"]["treated_share"] > 0.1  # or a rule that treats no one would keep the cap
    assert policies["recommended"]["added_risk"]["bleed"]["upper"] <= 0.01


def test_the_wheel_runs_a_two_decision_study_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    workspace = Workspace.of_example("alcohol", tmp_path / "study", rows=400)
    done = workspace.run("--printshellcmds", env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")})
    assert str(tmp_path / "installed") in done.stderr and str(ROOT / "scripts") not in done.stderr
    assert workspace.summary == workspace.learned().summary
    assert len(workspace.stamps("nuisance/*/*")) == len(workspace.stamps("grid/*/*")) == 2
    assert {"recommend_1", "recommend_2"} <= set(pd.read_parquet(workspace.output / "recommendations.parquet"))


def test_the_conda_environment_and_the_pins_cover_the_dependencies():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = {re.match(r"[\w.-]+", line)[0] for line in dependencies}
    in_conda = set(re.findall(r"^ +- ([\w.-]+)", (ROOT / "envs/primum.yaml").read_text(), re.MULTILINE))
    assert needed - {"snakemake"} <= {name.removesuffix("-base") for name in in_conda}
    pins = (ROOT / "envs/requirements.txt").read_text()
    assert {name.replace(".", "-") for name in needed} <= set(re.findall(r"^([\w-]+)==", pins, re.MULTILINE))
    assert "://" not in pins
