"""Try `primum check` just past each stated limit, and at it, under a cap on memory and time.

python benchmarks/limits.py
"""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

MEMORY_CAP = 8 * 2**30
CPU_SECONDS_CAP = 120
STUDY: dict[str, Any] = {
    "data": "trial.csv",
    "output": "results",
    "covariates": ["x0"],
    "treatment": {"column": "a"},
    "outcome": {"column": "y"},
    "adverse_events": [{"column": "h", "max_added_risk": 0.05}],
}


def write_study(text: str = "", **changes: Any) -> None:
    Path("study.yaml").write_text(text or json.dumps(STUDY | changes))


def write_trial(rows: int = 2000, columns: int = 4, levels: int = 0, **changes: Any) -> None:
    """`rows` is a multiple of 2,000, or one more."""
    names = [f"x{index}" for index in range(columns - 3)]
    values = [f"L{row % levels}" if levels else str(row % 97) for row in range(2000)]
    lines = [
        f"{(row + row // 1000) % 2},{row}.#,{row % 3 // 2}{f',{value}' * len(names)}\n"
        for row, value in enumerate(values)
    ]
    with open("trial.csv", "w") as file:
        file.write(",".join(["a", "y", "h", *names]) + "\n")
        blocks = ["".join(lines)] * (rows // 2000) + lines[: rows % 2000]
        # Each block has its own outcomes, as repeated rows are refused.
        file.writelines(block.replace("#", f"{number:05}") for number, block in enumerate(blocks))
    write_study(covariates=names[:5000], **changes)


def write_gzip_bomb() -> None:
    Path("trial.csv.gz").write_bytes(gzip.compress(b"0" * 10**6) * 10_000)
    write_study(data="trial.csv.gz")


def write_vast_sheet() -> None:
    import xlsxwriter

    with xlsxwriter.Workbook("trial.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    write_study(data="trial.xlsx")


def write_huge_text() -> None:
    with open("trial.csv", "w") as file:
        file.truncate(4 * 10**9 + 1)
    write_study()


def cases() -> Iterator[tuple[str, bool, Callable[[], None]]]:
    """Each case's name, whether it should be accepted, and what writes its files."""
    yield "20,000,000 rows", True, partial(write_trial, 20_000_000)
    yield "20,000,001 rows", False, partial(write_trial, 20_000_001)
    yield "30,000,000 rows", False, partial(write_trial, 30_000_000)
    yield "5,000 columns", True, partial(write_trial, columns=5000)
    yield "5,001 columns", False, partial(write_trial, columns=5001)
    yield "1,000 levels", True, partial(write_trial, 10_000, levels=1000)
    yield "1,001 levels", False, partial(write_trial, 10_000, levels=1001)
    yield "1,000 levels in 200,000 rows", True, partial(write_trial, 200_000, levels=1000)
    yield "1,000 levels in 202,000 rows", False, partial(write_trial, 202_000, levels=1000)
    yield "10,000 grid cells", True, partial(write_trial, grid={"beta": [*range(100)], "lambda": [*range(100)]})
    yield "10,100 grid cells", False, partial(write_trial, grid={"beta": [*range(100)], "lambda": [*range(101)]})
    yield "study file over 1 MB", False, partial(write_study, "#" * 1_000_001)
    yield "study file of 490,000 values", False, partial(write_study, f"covariates: [{'a,' * 490_000}]")
    yield "study file nested 900,000 deep", False, partial(write_study, "[" * 900_000)
    yield "gzip that unpacks to 10 GB", False, write_gzip_bomb
    yield "sheet of 17 billion cells", False, write_vast_sheet
    yield "text file over 4 GB", False, write_huge_text


def cap_resources() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


def main() -> None:
    command, wrong = [sys.executable, "-c", "from primum.cli import main; main()", "check", "study.yaml"], 0
    for name, accepted, write in cases():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write()
            with open("said.txt", "w") as said:
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=said, preexec_fn=cap_resources)
                _, status, usage = os.wait4(process.pid, 0)
            message = Path("said.txt").read_text().replace(folder, "").strip()
        wrong += (status == 0) != accepted or "Traceback" in message or not (accepted or message)
        cost = f"{usage.ru_utime + usage.ru_stime:5.1f} CPU s {usage.ru_maxrss / 1024:6.0f} MB"
        print(f"{name:32} {cost}  {message[:110] if status else 'accepted'}", flush=True)
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
