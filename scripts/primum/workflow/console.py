"""What a run shows: progress on standard output, and on standard error only what went wrong.

Snakemake's own account goes to its log file as ever, and to the screen with `--verbose` or `--dry-run`.
"""

import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

ROUTINE = (
    "Assuming unrestricted shared filesystem",
    "Building DAG",
    "Complete log",
    "Conda environments: ignored",
    "Activating conda environment",
    "Elapsed time",
    "Select jobs",
    "Touching output",
    "Using shell",
)


@dataclass(kw_only=True)
class Console:
    """A filter for Snakemake's screen handler: it prints its own lines, and passes the records that it leaves alone."""

    explain: Callable[[str], str]  # the plain cause of an error, or "" where there is none
    up_to_date: Callable[[], None]
    quiet: bool
    verbose: bool
    jobs: int = 0
    started: set[int] = field(default_factory=set)
    explained: bool = False

    def filter(self, record: logging.LogRecord) -> bool:
        text, event = record.getMessage(), getattr(record, "event", None)
        if record.levelno >= logging.ERROR and not self.explained and (cause := self.explain(text)):
            print(cause, file=sys.stderr, flush=True)
            self.explained = True
        if text.startswith("Terminating processes on user request"):
            self.explained = True  # the errors of the interrupted jobs say nothing more
            self.say("Stopping. The same command resumes the run.")
        if text.startswith("Nothing to be done"):
            self.say("Nothing to be done: the results are up to date.")
            self.up_to_date()
            return False
        if self.verbose or event == "shellcmd":
            return True
        if record.levelno >= logging.WARNING:
            return not self.explained
        if event == "job_info":
            self.announce(vars(record))
        elif event is None and not self.explained and not text.startswith(ROUTINE):
            self.say(text)
        return False

    def announce(self, job: dict[str, object]) -> None:
        self.started.add(hash(job["jobid"]))
        self.say(f"[{len(self.started):{len(str(self.jobs))}}/{self.jobs}] {job['rule_msg'] or job['rule_name']}")

    def say(self, line: str) -> None:
        if not self.quiet:
            print(f"{line}\n", end="", flush=True)  # in one write, as threads share the screen
