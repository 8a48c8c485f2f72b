"""The output folder: one run at a time, and at its top only the results of the latest study."""

import fcntl
import re
import shutil
from contextlib import suppress
from dataclasses import astuple
from itertools import count
from pathlib import Path
from typing import BinaryIO

from primum.study.errors import StudyError
from primum.study.files import PARTIAL, replacing
from primum.workflow import ownership
from primum.workflow.ownership import RESULTS, STATE
from primum.workflow.plan import KEY_LENGTH, Plan, delivery_folder, plan_file

PREVIOUS = "previous"
FAULT = f"{STATE}/fault"
FAULT_ROOM = 4096
# All that jobs write outside STATE, in this version and in 0.1. A file of any other name there is the user's.
INTERMEDIATE = re.compile(
    r"(clean|nuisance|grid|select|refit|logs|benchmarks|effects|search|delivery)"
    rf"/(?P<key>[0-9a-f]{{{KEY_LENGTH}}})/(fold_\d+/)?(?P<partial>{re.escape(PARTIAL)}\w+-)?"
    r"((cohort|fold_\d+|selection|result|plan|decision|smooth_beta_[\d.e-]+|relaxed|direct|msm|tree)\.parquet"
    r"|(clean|nuisance_\d+|grid_\d+|select|refit|deliver|report)\.(log|tsv)|delivered|verdict\.txt)"
)


def lock(output: Path) -> BinaryIO:
    """Take the folder until the returned file is closed. The system frees it if the run is killed."""
    (output / STATE).mkdir(parents=True, exist_ok=True)
    file = (output / STATE / "lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise StudyError(
            f"Another run is still writing to {output}. Wait for it, or choose another `output`."
        ) from None
    return file


def prepare(output: Path, plan: Plan) -> None:
    """Leave the plan where the jobs will look for it."""
    (output / FAULT).write_bytes(bytes(FAULT_ROOM))  # room is taken now, so that a job can say that the disk is full
    _withdraw_receipts(output, keep=plan.keys.delivery)
    (output / delivery_folder(plan.keys.delivery)).mkdir(parents=True, exist_ok=True)
    for key in astuple(plan.keys):
        (output / plan_file(key)).parent.mkdir(exist_ok=True)
        with replacing(output / plan_file(key)) as scratch:
            scratch.write_text(plan.to_json(), encoding="utf-8")


def record_fault(output: Path, message: str) -> None:
    """Leave a message for the user where the run will find it, from whichever machine the job is on."""
    with (output / FAULT).open("rb+") as file:
        file.write(message.encode(errors="replace") + b"\0")


def recorded_fault(output: Path) -> str:
    return (output / FAULT).read_bytes().partition(b"\0")[0].decode(errors="replace")


def set_aside(output: Path, plan: Plan | None) -> None:
    """Move the results of any study but `plan`'s out of the way, into the first `previous` that is not the user's."""
    if plan and any((output / delivery_folder(plan.keys.delivery)).glob("*.txt")):
        return
    _withdraw_receipts(output, keep=plan.keys.delivery if plan else "")
    if results := [name for name in ownership.own_files(output) if not name.startswith(PREVIOUS)]:
        ownership.discard(output, PREVIOUS)
        names = (PREVIOUS if number == 1 else f"{PREVIOUS}-{number}" for number in count(1))
        free = next(name for name in names if not (output / name).exists())
        for name in sorted(results, key=lambda name: name not in RESULTS):
            ownership.move(output, name, f"{free}/{name}")


def tidy(output: Path, plan: Plan) -> None:
    """After a success, drop what earlier studies and killed jobs left behind."""
    ownership.discard(output, PREVIOUS)
    keys = astuple(plan.keys)
    for path in list(output.glob(f"*/{'?' * KEY_LENGTH}/**/*")):
        found = INTERMEDIATE.fullmatch(path.relative_to(output).as_posix())
        if found and (found["key"] not in keys or found["partial"]):
            path.unlink()
            with suppress(OSError):  # until a folder holds something else
                for parent in path.relative_to(output).parents[:-1]:
                    (output / parent).rmdir()
    for scratch in (output / delivery_folder(plan.keys.delivery)).glob("*/"):
        shutil.rmtree(scratch, ignore_errors=True)
    for path in (output / plan_file("")).parent.iterdir():
        if path.stem not in keys:
            path.unlink()


def _withdraw_receipts(output: Path, keep: str) -> None:
    """Other studies must deliver afresh. Without their folder, jobs that outlived their run cannot deliver at all."""
    for folder in (output / delivery_folder("")).glob("*"):
        if folder.name != keep:
            shutil.rmtree(folder, ignore_errors=True)
