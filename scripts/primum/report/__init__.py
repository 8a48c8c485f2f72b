"""The report: one HTML file that opens offline, and each of its plots as a file for a paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from primum.data.cohort import Cohort
from primum.design import Result
from primum.report import evaluation, one_decision, two_decisions
from primum.report.page import write_page
from primum.study.settings import Study

__all__ = ["verdict_sentence", "write_evaluation", "write_report"]


def verdict_sentence(result: Result) -> str:
    """The line with which a run ends."""
    return f"{result.summary['verdict'].replace('_', ' ').capitalize()}: {result.summary['message']}"


def write_report(cohort: Cohort, study: Study, result: Result, folder: Path) -> None:
    """Write `report.html` and `figures/` into the folder."""
    design = one_decision if len(study.stages) == 1 else two_decisions
    write_page(design.page_of(cohort, study, result), folder)


def write_evaluation(summary: Mapping[str, Any], folder: Path) -> None:
    """The same, for a saved policy that was checked on new data."""
    write_page(evaluation.page_of(summary), folder)
