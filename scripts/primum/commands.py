"""What `primum check`, `init`, `predict` and `evaluate` do, and the reading that a run starts with."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from primum.data.arrays import Ints
from primum.data.clean import clean
from primum.data.cohort import Cohort
from primum.data.describe import describe
from primum.data.export import refuse_bad_target, write_table
from primum.data.patients import identifiers
from primum.data.starter import starter_study
from primum.data.tables import read_table
from primum.policies.policy import Policy
from primum.policies.policy_file import load_policy
from primum.study.errors import StudyError
from primum.study.files import write_json, writing
from primum.study.roles import columns_of
from primum.study.schema import conform, schema
from primum.study.study_file import (
    ReadOptions,
    StudyFile,
    draft_study,
    path_faults,
    read_options,
    read_study_file,
    resolve,
)
from primum.study.wording import Faults, counted, naming, quote
from primum.study.yaml_text import read_yaml

AnyPath = str | os.PathLike[str]


def read_study_table(study_file: StudyFile, also: Sequence[str] = ()) -> pd.DataFrame:
    study = study_file.study
    wanted = list(dict.fromkeys([*columns_of(study), *also]))
    verbatim = [name for name in (study.id, study.cluster) if name]
    return read_table(study_file.data, wanted, study_file.options, verbatim=verbatim)


def load_cohort(study_file: StudyFile) -> tuple[pd.DataFrame, Cohort]:
    """The study's columns as they were read, and the cohort made of them."""
    frame = read_study_table(study_file)
    with naming(study_file.data):
        return frame, clean(frame, study_file.study)


def study_decisions(policy: Policy, frame: pd.DataFrame, used: Ints) -> pd.DataFrame:
    """Decisions for every row of the study's own table, of which `used` are the cohort's.

    The other rows were never checked. If the policy cannot read them, as with a third arm, they are unsupported.
    """
    try:
        return policy.predict(frame)
    except StudyError:
        decided = policy.predict(frame.iloc[used])
    nothing = {"recommend": 0, "recommend_1": 0, "probability": 0.0, "supported": False}
    columns = {name: decided[name].reindex(frame.index, fill_value=nothing.get(name)) for name in decided}
    return pd.DataFrame(columns | identifiers(frame, policy.id))


def check(study_path: AnyPath) -> str:
    """Say what a run would use, or raise the faults of the settings and of the data together."""
    with naming(study_path):
        settings = conform(read_yaml(Path(study_path)), schema())
        study, usable, found = draft_study(settings)
    faults = Faults([*found, *path_faults(settings, Path(study_path))])
    if study is not None and "data" in usable and os.path.isfile(data := resolve(usable["data"])):
        output = resolve(usable.get("output", "."))
        study_file = StudyFile(data=data, output=output, options=read_options(usable), study=study, settings=usable)
        with faults.gathered(with_source=True):
            cohort = load_cohort(study_file)[1]
            if not faults:
                return describe(study_file, cohort)
    raise faults.error(study_path)


def init(data_path: AnyPath, study_path: AnyPath = "study.yaml", options: ReadOptions | None = None) -> None:
    """Write a commented study file from a table's columns and levels."""
    if os.path.lexists(study_path):
        raise StudyError(f"{study_path} already exists. Remove it, or choose another name.")
    frame = read_table(data_path, None, options)
    with naming(data_path):
        text = starter_study(frame, Path(data_path), options or ReadOptions())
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
    if (unlike := ~decisions["supported"].to_numpy(dtype=bool)).any():
        account += f" For {unlike.sum():,} unlike those studied there is no recommendation: keep current care."
        account += _unfamiliar_columns(policy, frame[unlike])
    return account


def evaluate(policy_path: AnyPath, study_path: AnyPath) -> str:
    """Write `evaluation/` in the study's output folder, and say what was found."""
    from primum.evaluation import evaluate_study
    from primum.report import write_evaluation

    policy, study_file = load_policy(policy_path), read_study_file(study_path)
    folder = study_file.output / "evaluation"
    for earlier in ("report.html", "summary.json"):
        (folder / earlier).unlink(missing_ok=True)
    frame = read_study_table(study_file, also=policy.columns)
    with naming(study_file.data):
        summary = evaluate_study(policy, frame, study_file.study)
    folder.mkdir(parents=True, exist_ok=True)
    write_evaluation(summary, folder)
    write_json(summary, folder / "summary.json")
    return f"{summary['message']}\nReport: {folder / 'report.html'}"


def _unfamiliar_columns(policy: Policy, frame: pd.DataFrame) -> str:
    """Which baseline columns have values that the study did not: often a sign of other units or codes."""
    baseline = policy.baseline
    counts = zip(baseline.columns, (~baseline.transform(frame)[1]).sum(axis=0), strict=True)
    found = [f"{quote(name)} in {counted(int(count), 'row')}" for name, count in counts if count]
    return f" Unfamiliar values: {', '.join(found)}." if found else ""
