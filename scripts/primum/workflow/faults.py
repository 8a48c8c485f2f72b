"""Faults that the user can mend, in plain words."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from primum.study.errors import StudyError

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
MENDABLE = (StudyError, OSError, MemoryError, KeyboardInterrupt)


def describe_fault(fault: BaseException) -> str:
    if isinstance(fault, KeyboardInterrupt):
        return "Stopped."
    if isinstance(fault, MemoryError):
        return "Primum ran out of memory. Give it more, or run on fewer cores; finished steps are kept."
    if isinstance(fault, OSError) and fault.errno in FULL_DISK:
        return (
            "The disk of the output is full. Free some space and give the same command again; finished steps are kept."
        )
    if isinstance(fault, OSError) and fault.errno and fault.filename:
        return f"Cannot use {fault.filename}: {os.strerror(fault.errno).lower()}."
    return str(fault)


@contextmanager
def plain_exit() -> Iterator[None]:
    """Leave with the message alone on standard error, past any handler that would add a traceback."""
    try:
        yield
    except MENDABLE as fault:
        raise SystemExit(describe_fault(fault)) from None
