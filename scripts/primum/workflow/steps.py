"""The jobs of the workflow. Each reads Parquet, calls one function that `primum.learn` calls too, and writes Parquet.

Imports stand inside the steps, because most jobs are short and pay for each one.
"""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from primum import __version__
from primum.design import design_of
from primum.study.errors import StudyError
from primum.study.files import write_json
from primum.workflow.faults import MENDABLE, describe_fault
from primum.workflow.folder import record_fault
from primum.workflow.plan import Plan, file_digest
from primum.workflow.store import load, save

Job = argparse.Namespace


def clean(plan: Plan, job: Job) -> None:
    from primum.commands import load_cohort

    _, cohort = load_cohort(plan.source)
    _refuse_changed_data(plan)
    save(cohort, job.output)


def fit(plan: Plan, job: Job) -> None:
    save(design_of(plan.study).fit(load(job.cohort), plan.study, job.fold), job.output)


def solve(plan: Plan, job: Job) -> None:
    cohort: Any = job.cohort and load(job.cohort)  # only the search reads the patients again
    save(design_of(plan.study).solve(cohort, plan.study, load(*job.fits), job.task), job.output)


def select(plan: Plan, job: Job) -> None:
    files = iter(job.solved)  # by fold, then by task
    solved = [{task: load(next(files)) for task in plan.tasks} for _ in plan.folds]
    save(design_of(plan.study).select(load(job.cohort), plan.study, list(map(load, job.fits)), solved), job.output)


def refit(plan: Plan, job: Job) -> None:
    fits = list(map(load, job.fits))
    save(design_of(plan.study).refit(load(job.cohort), plan.study, fits, load(job.selection)), job.output)


def deliver(plan: Plan, job: Job) -> None:
    from primum.commands import read_study_table, study_decisions
    from primum.policies.policy_file import save_policy

    result, staged = load(job.result), Path(plan.delivery)
    rows = load(job.cohort).rows
    frame = read_study_table(plan.source)
    _refuse_changed_data(plan)
    with (staged / "recommendations.parquet").open("wb") as file:
        study_decisions(result.policy, frame, rows).to_parquet(file, index=False)
    save_policy(result.policy, staged / "policy.json")
    write_json(_resolved_settings(plan), staged / "settings.json")
    write_json(result.summary, staged / "summary.json")
    _publish(plan, "settings.json", "recommendations.parquet", "policy.json", "summary.json")


def report(plan: Plan, job: Job) -> None:
    from primum.report import verdict_sentence, write_report

    result = load(job.result)
    shutil.rmtree(Path(plan.delivery, "figures"), ignore_errors=True)  # a killed job's
    write_report(load(job.cohort), plan.study, result, Path(plan.delivery))
    job.output.write_text(verdict_sentence(result), encoding="utf-8")
    _publish(plan, "figures", "report.html")


def _refuse_changed_data(plan: Plan) -> None:
    if file_digest(plan.source.data) != plan.data_digest:
        raise StudyError(f"{plan.source.data} changed while the study ran. Give the same command again.")


def _resolved_settings(plan: Plan) -> dict[str, Any]:
    data = {"path": str(plan.source.data), "sha256": plan.data_digest, **asdict(plan.source.options)}
    return {"version": __version__, "data": data, "given": plan.source.settings, "resolved": asdict(plan.study)}


def _publish(plan: Plan, *names: str) -> None:
    """Move finished files to the top of the output folder."""
    for name in names:
        Path(plan.delivery, name).replace(name)


STEPS: dict[str, Callable[[Plan, Job], None]] = {
    step.__name__: step for step in (clean, fit, solve, select, refit, deliver, report)
}


def main() -> None:
    parser = argparse.ArgumentParser(description="One job of the workflow, run in the output folder.")
    parser.add_argument("plan", type=Path)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--fold", type=int)
    parser.add_argument("--task")
    parser.add_argument("--threads", type=int, default=1, help="for reading the user's table")
    parser.add_argument("--cohort", type=Path, nargs="?")
    for name in ("--selection", "--result", "--output"):
        parser.add_argument(name, type=Path)
    for name in ("--fits", "--solved"):
        parser.add_argument(name, type=Path, nargs="+")
    job = parser.parse_args()
    pa.set_cpu_count(job.threads)
    try:
        STEPS[job.step](load(job.plan), job)
    except MENDABLE as fault:
        record_fault(Path(), describe_fault(fault))
        raise SystemExit(describe_fault(fault)) from None


if __name__ == "__main__":
    main()
