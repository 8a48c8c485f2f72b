"""What a run shows: progress on standard output, and on standard error only what went wrong.

It goes by the level of each of Snakemake's records and by the events that Snakemake defines for loggers. Snakemake's
own account goes to its log file as ever, and to the screen with `--verbose` or `--dry-run`.
"""

import errno
import logging
import os
import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from primum.workflow.faults import describe_fault
from primum.workflow.folder import recorded_fault


@dataclass(kw_only=True)
class Console:
    output: Path
    quiet: bool
    verbose: bool
    asked_to_run: bool = False  # and not, say, to draw the graph of the jobs
    held: list[str] = field(default_factory=list)  # what Snakemake said until then
    jobs: dict[str, int] = field(default_factory=dict)  # to run: by rule, and in `total`
    started: set[int] = field(default_factory=set)
    failed: bool = False
    explained: bool = False

    def attach(self, logger: logging.Logger) -> None:
        for handler in logger.handlers:
            if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
                handler.filters.insert(0, self)
        logging.raiseExceptions = False  # or each line that does not fit on a full disk prints a traceback
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self.interrupt)

    def filter(self, record: logging.LogRecord) -> bool:
        """Print the record's plain form, and say whether to show the record itself."""
        details = vars(record)
        event = details.get("event")
        self.asked_to_run |= event == LogEvent.WORKFLOW_STARTED
        if event == LogEvent.RUN_INFO:
            self.jobs = details["stats"]
        if event == LogEvent.JOB_INFO and not self.verbose:
            self.started.add(details["jobid"])
            total = str(self.jobs["total"])
            self.say(f"[{len(self.started):{len(total)}}/{total}] {details['rule_msg'] or details['rule_name']}")
        if record.levelno == logging.INFO and not (self.asked_to_run or self.verbose):
            self.held.append(record.getMessage())
        if record.levelno >= logging.ERROR:
            self.failed = True
            full = os.strerror(errno.ENOSPC) in record.getMessage()
            self.explain(describe_fault(OSError(errno.ENOSPC, "")) if full else recorded_fault(self.output))
        return self.verbose or event == LogEvent.SHELLCMD or (record.levelno >= logging.WARNING and not self.explained)

    def interrupt(self, *_: object) -> None:
        self.explain("Stopping. The same command resumes the run.")
        raise KeyboardInterrupt

    def explain(self, cause: str) -> None:
        """Snakemake's errors add nothing to a plain cause."""
        if cause and not self.explained:
            self.failed = self.explained = True
            print(cause, file=sys.stderr, flush=True)

    def say(self, line: str) -> None:
        if not self.quiet:
            print(f"{line}\n", end="", flush=True)  # in one write, as threads share the screen
