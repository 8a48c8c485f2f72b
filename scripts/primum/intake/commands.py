"""What `primum check`, `primum init` and `primum predict` do, and the reading that a run starts with."""

import os
from pathlib import Path

import pandas as pd

from primum.arrays import Ints
from primum.cohort import Cohort
from primum.design import Policy
from primum.errors import StudyError
from primum.intake.clean import clean
from primum.intake.describe import describe
from primum.intake.export import refuse_bad_target, write_table
from primum.intake.files import writing
from primum.intake.patients import identifiers
from primum.intake.roles import columns_of
from primum.intake.schema import conform, schema
from primum.intake.starter import starter_study
from primum.intake.study_file import ReadOptions, StudyFile, draft_study, path_faults, read_options, resolve
from primum.intake.tables import read_table
from primum.intake.wording import Faults, counted, naming, quote
from primum.intake.yaml_text import read_yaml
from primum.policy_file import load_policy

AnyPath = str | os.PathLike[str]


def read_study_table(study_file: StudyFile) -> pd.DataFrame:
    study = study_file.study
    verbatim = [name for name in (study.id, study.cluster) if name]
    return read_table(study_file.data, columns_of(study), study_file.options, verbatim=verbatim)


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
    return pd.DataFrame(columns | identifiers(frame, getattr(policy, "id", None)))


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
    identifier = getattr(policy, "id", None)
    frame = read_table(patients_path, policy.columns, options, verbatim=[identifier] if identifier else [])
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


def _unfamiliar_columns(policy: Policy, frame: pd.DataFrame) -> str:
    """Which baseline columns have values that the study did not: often a sign of other units or codes."""
    baseline = policy.baseline
    counts = zip(baseline.columns, (~baseline.transform(frame)[1]).sum(axis=0), strict=True)
    found = [f"{quote(name)} in {counted(int(count), 'row')}" for name, count in counts if count]
    return f" Unfamiliar values: {', '.join(found)}." if found else ""
