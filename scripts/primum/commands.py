"""What `primum check`, `init`, `predict` and `evaluate` do."""

import os
from pathlib import Path

import pandas as pd

from primum.data.adam import adam_study
from primum.data.covariates import transform
from primum.data.describe import describe
from primum.data.export import refuse_bad_target, write_table
from primum.data.patients import has_column
from primum.data.starter import starter_study
from primum.data.study_table import checked_study, read_study_tables
from primum.data.tables import read_table
from primum.policies.policy import Policy
from primum.policies.policy_file import load_policy
from primum.study.errors import StudyError
from primum.study.files import write_json, writing
from primum.study.study_file import ReadOptions, read_study_file
from primum.study.wording import counted, naming, quote
from primum.workflow import ownership

AnyPath = str | os.PathLike[str]


def check(study_path: AnyPath) -> str:
    """Say what a run would use, or raise the faults of the settings and of the data together."""
    from primum.engine import prepare

    return describe(*checked_study(Path(study_path), prepare))


def init(data_path: AnyPath, study_path: AnyPath = "study.yaml", options: ReadOptions | None = None) -> None:
    """Write a commented study file from a table's columns and levels, or from a folder of ADaM tables."""
    if os.path.lexists(study_path):
        raise StudyError(f"{study_path} already exists. Remove it, or choose another name.")
    data, options = Path(data_path), options or ReadOptions()
    with naming(data):
        if os.path.isdir(data):
            text = adam_study(data, options)
        else:
            text = starter_study(read_table(data, None, options), data, options)
    with writing(Path(study_path)) as scratch:
        scratch.write_text(text, "utf-8")


def predict(
    policy_path: AnyPath, patients_path: AnyPath, output_path: AnyPath, options: ReadOptions | None = None
) -> str:
    """Write a policy's decisions for a table of new patients, and say what was written."""
    inputs = (policy_path, patients_path)
    refuse_bad_target(Path(output_path), inputs)
    policy = load_policy(policy_path)
    frame = read_table(patients_path, policy.columns, options, verbatim=[policy.id] if policy.id else [])
    with naming(patients_path):
        decisions = policy.predict(frame)
        if len(decisions) == 0:
            raise StudyError("The table has no rows.")
    write_table(decisions, output_path, inputs)
    account = f"Wrote decisions for {counted(len(decisions), 'patient')} to {output_path}."
    if policy.withheld:
        account += " The study certified no rule, so there is no evidence to change current care for any of them."
    if (unlike := ~decisions["supported"].to_numpy(dtype=bool)).any():
        account += f" For {unlike.sum():,} unlike those studied there is no recommendation: keep current care."
        account += _unfamiliar_columns(policy, frame[unlike]) + _unmarked_stages(policy, frame)
    return account


def evaluate(policy_path: AnyPath, study_path: AnyPath) -> str:
    """Write `evaluation/` in the study's output folder, and say what was found."""
    from primum.evaluation import evaluate_study
    from primum.report import write_evaluation

    policy, study_file = load_policy(policy_path), read_study_file(study_path)
    folder = study_file.output / "evaluation"
    ownership.claim(folder, ["report.html", "summary.json"])
    ownership.discard(folder)
    frame, tables = read_study_tables(study_file, also=policy.columns)
    with naming(study_file.data):
        summary = evaluate_study(policy, frame, study_file.study, tables)
    with ownership.publishing(folder) as scratch:
        write_evaluation(summary, scratch)
        write_json(summary, scratch / "summary.json")
    return f"{summary['message']}\nReport: {folder / 'report.html'}"


def _unfamiliar_columns(policy: Policy, frame: pd.DataFrame) -> str:
    """Which baseline columns have values that the study did not: often a sign of other units or codes."""
    baseline = policy.baseline
    counts = zip(baseline.columns, (~transform(baseline, frame)[1]).sum(axis=0), strict=True)
    found = [f"{quote(name)} in {counted(int(count), 'row')}" for name, count in counts if count]
    return f" Unfamiliar values: {', '.join(found)}." if found else ""


def _unmarked_stages(policy: Policy, frame: pd.DataFrame) -> str:
    """Which later decisions are withheld from rows that are not shown to be due."""
    notes = []
    for number, stage in enumerate(policy.stages, start=1):
        reached = stage.needs_mark and stage.reached(frame)[0].any()
        if reached and not (stage.randomised and has_column(frame, stage.randomised)):
            remedy = f"Add the column {quote(stage.randomised)}" if stage.randomised else "Learn with `randomised`"
            notes.append(f" Decision {number} was studied only in some patients. {remedy} to say who is due.")
    return "".join(notes)
