"""The report: one HTML file that opens offline, and its figures."""

from html import escape
from pathlib import Path

from primum.cohort import Cohort
from primum.design import Result
from primum.study import Study


def verdict_sentence(study: Study, result: Result) -> str:
    return str(result.summary["message"])


def write_report(cohort: Cohort, study: Study, result: Result, folder: Path) -> None:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    page = f'<!doctype html><meta charset="utf-8"><title>Primum</title><p>{escape(verdict_sentence(study, result))}'
    (folder / "report.html").write_text(page, encoding="utf-8")
