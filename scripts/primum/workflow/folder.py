"""The output folder: one run at a time, and at its top only what belongs to the latest study."""

import fcntl
import re
import shutil
from dataclasses import astuple
from pathlib import Path
from typing import BinaryIO

from primum.study.errors import StudyError
from primum.study.files import PARTIAL
from primum.workflow.plan import KEY_LENGTH, Plan

DELIVERABLES = ("report.html", "summary.json", "policy.json", "recommendations.parquet", "settings.json", "figures")
STAGES = ("clean", "nuisance", "grid", "effects", "search", "select", "refit", "delivery")
PREVIOUS = "previous"
STATE = ".primum"
FAULT_ROOM = 4096


def is_ours(output: Path) -> bool:
    return (output / STATE).is_dir()


def claim(output: Path) -> None:
    foreign = [name for name in (*DELIVERABLES, PREVIOUS) if (output / name).exists()]
    if foreign and not is_ours(output):
        raise StudyError(
            f"The output folder {output} already holds {', '.join(foreign)}, which Primum did not write and "
            "would replace. Choose another `output`."
        )
    (output / STATE).mkdir(parents=True, exist_ok=True)


def lock(output: Path) -> BinaryIO:
    """Take the folder until the returned file is closed. The system frees it if the run is killed."""
    claim(output)
    file = (output / STATE / "lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise StudyError(
            f"Another run is still writing to {output}. Wait for it, or choose another `output`."
        ) from None
    # Room is taken now, so that a job can still say that the disk is full.
    (output / STATE / "fault").write_bytes(bytes(FAULT_ROOM))
    return file


def record_fault(output: Path, message: str) -> None:
    """Leave a message for the user where the run will find it, from whichever machine the job is on."""
    with (output / STATE / "fault").open("rb+") as file:
        file.write(message.encode(errors="replace") + b"\0")


def recorded_fault(output: Path) -> str:
    return (output / STATE / "fault").read_bytes().partition(b"\0")[0].decode(errors="replace")


def set_aside(output: Path, plan: Plan | None) -> None:
    """Move the results of any study but `plan`'s out of the way, into `previous/`."""
    if plan and (output / plan.file).exists():
        return
    # Without their folder, jobs that outlived an earlier run have nothing to deliver.
    _remove_keyed(output / "delivery", keep=(plan.keys.result,) if plan else ())
    if present := [name for name in DELIVERABLES if (output / name).exists()]:
        shutil.rmtree(output / PREVIOUS, ignore_errors=True)
        (output / PREVIOUS).mkdir()
        for name in present:
            (output / name).rename(output / PREVIOUS / name)


def tidy(output: Path, plan: Plan) -> None:
    """After a success, drop what earlier studies and killed jobs left behind."""
    shutil.rmtree(output / PREVIOUS, ignore_errors=True)
    for stage in STAGES:
        _remove_keyed(output / stage, keep=astuple(plan.keys))
        for scratch in (output / stage).glob(f"*/**/{PARTIAL}*"):
            scratch.unlink(missing_ok=True)


def _remove_keyed(stage: Path, keep: tuple[str, ...]) -> None:
    for folder in stage.glob("*"):
        if re.fullmatch(f"[0-9a-f]{{{KEY_LENGTH}}}", folder.name) and folder.name not in keep:
            shutil.rmtree(folder, ignore_errors=True)
