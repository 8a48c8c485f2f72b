"""The report: one HTML file that opens offline, and each of its plots as a file for a paper."""

from primum.report.evaluation import write_evaluation
from primum.report.study_report import write_report
from primum.summary.evidence import Result

__all__ = ["verdict_sentence", "write_evaluation", "write_report"]


def verdict_sentence(result: Result) -> str:
    """The line with which a run ends."""
    return f"{result.summary['verdict'].replace('_', ' ').capitalize()}: {result.summary['message']}"
