"""The jobs of the workflow. Each reads Parquet, calls a function that `primum.learn` calls too, and writes Parquet."""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from primum import __version__, engine
from primum.data.cohort import Cohort
from primum.data.study_table import read_study_tables, study_decisions
from primum.estimate.overlap import Overlap
from primum.policies.policy_file import save_policy
from primum.study.errors import StudyError
from primum.study.files import write_json
from primum.study.settings import Study
from primum.study.wording import naming
from primum.workflow import ownership, tables
from primum.workflow.faults import MENDABLE, describe_fault
from primum.workflow.folder import record_fault
from primum.workflow.parquet import read_column
from primum.workflow.plan import Plan

Job = argparse.Namespace
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def clean(plan: Plan, job: Job) -> None:
    study = plan.source.study
    frame, others = read_study_tables(plan.source)
    _refuse_changed_data(plan)
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow's allocator keeps
    with naming(plan.source.data):
        cohort = engine.prepare(frame, study, others)
        del frame, others
        pa.default_memory_pool().release_unused()
        overlaps = engine.find_overlaps(cohort, study)
    tables.write_cohort(job.output, cohort, overlaps, study)


def nuisance(plan: Plan, job: Job) -> None:
    study, (cohort, overlaps) = plan.source.study, tables.read_cohort(job.cohort)
    tables.write_fits(job.output, engine.fit(cohort, study, overlaps, job.fold), study)


def grid(plan: Plan, job: Job) -> None:
    (cohort, overlaps), fits = tables.read_cohort(job.cohort), tables.read_fits(*job.fits)
    tables.write_grid(job.output, engine.solve(cohort, plan.source.study, overlaps, fits, job.fold))


def select(plan: Plan, job: Job) -> None:
    tables.write_selection(job.output, engine.select(*_folds(plan, job)))


def refit(plan: Plan, job: Job) -> None:
    result = engine.refit(*_folds(plan, job), tables.read_selection(job.selection))
    tables.write_result(job.output, result, plan.source.study)
    ownership.claim(plan.source.output, ownership.RESULTS)  # again, just before Snakemake clears these names


def deliver(plan: Plan, job: Job) -> None:
    source, result = plan.source, tables.read_deliverable(job.result)
    frame, _ = read_study_tables(source)
    _refuse_changed_data(plan)
    decisions = study_decisions(result.policy.predict, frame, read_column(job.cohort, "row"), source.study.id)
    data = {"path": str(source.data), "sha256": plan.digests[str(source.data)], **asdict(source.options)}
    settings = {"version": __version__, "data": data, "given": source.settings, "resolved": asdict(source.study)}
    with ownership.publishing(source.output, within=job.output.parent) as scratch:
        with (scratch / "recommendations.parquet").open("wb") as file:
            decisions.to_parquet(file, index=False)
        save_policy(result.policy, scratch / "policy.json")
        write_json(settings, scratch / "settings.json")
        write_json(result.summary, scratch / "summary.json")
    job.output.touch()


def report(plan: Plan, job: Job) -> None:
    from primum.report import verdict_sentence, write_report

    source, (cohort, _) = plan.source, tables.read_cohort(job.cohort)
    result = tables.read_result(job.result, cohort)
    with ownership.publishing(source.output, within=job.output.parent) as scratch:
        write_report(cohort, source.study, result, scratch)
        ownership.discard(source.output, "figures/")
    job.output.write_text(verdict_sentence(result), encoding="utf-8")


def _folds(plan: Plan, job: Job) -> tuple[Cohort, Study, tuple[Overlap, ...], engine.Fits, engine.Paths]:
    cohort, overlaps = tables.read_cohort(job.cohort)
    return cohort, plan.source.study, overlaps, tables.StoredFits(job.fits), [*map(tables.read_grid, job.grids)]


def _refuse_changed_data(plan: Plan) -> None:
    for path, digest in plan.digests.items():
        if ownership.file_digest(Path(path)) != digest:
            raise StudyError(f"{path} changed while the study ran. Give the same command again.")


def _write_cost(path: Path, seconds: float) -> None:
    """In the columns of Snakemake's `benchmark`, which would measure only the process that waits for a fork."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cost = seconds, usage.ru_maxrss / MAXRSS_PER_MB, usage.ru_utime + usage.ru_stime
    path.write_text("s\tmax_rss\tcpu_time\n" + "\t".join(f"{figure:.2f}" for figure in cost) + "\n")


STEPS: dict[str, Callable[[Plan, Job], None]] = {
    step.__name__: step for step in (clean, nuisance, grid, select, refit, deliver, report)
}


def main() -> None:
    parser = argparse.ArgumentParser(description="One job of the workflow.")
    parser.add_argument("plan", type=Path)
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("--fold", type=int)
    parser.add_argument("--threads", type=int, default=1, help="for reading the user's table")
    for name in ("--cohort", "--selection", "--result", "--output", "--cost"):
        parser.add_argument(name, type=Path)
    for name in ("--fits", "--grids"):
        parser.add_argument(name, type=Path, nargs="+")
    job, start = parser.parse_args(), time.perf_counter()
    pa.set_cpu_count(job.threads)
    try:
        STEPS[job.step](Plan.read(job.plan), job)
        _write_cost(job.cost, time.perf_counter() - start)
    except MENDABLE as fault:
        record_fault(job.plan.parents[2], describe_fault(fault))
        raise SystemExit(describe_fault(fault)) from None
