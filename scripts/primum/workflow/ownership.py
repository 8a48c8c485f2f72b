"""Primum replaces, moves or deletes a result only while it holds the very bytes that Primum wrote.

The record is an empty file for each name and digest, so jobs on several machines can add to it at once, even on a
full disk. It is made before the result arrives, so a killed job leaves nothing unrecorded.
"""

import base64
import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os.path import lexists
from pathlib import Path
from urllib.parse import quote, unquote

from primum.study.errors import StudyError

STATE = ".primum"
RECORD = f"{STATE}/written"
RESULTS = ("report.html", "summary.json", "policy.json", "recommendations.parquet", "settings.json")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_own(folder: Path, name: str) -> bool:
    path = folder / name
    return path.is_file() and not path.is_symlink() and _entry(folder, name, path).exists()


def own_files(folder: Path) -> list[str]:
    names = {unquote(entry.name.partition("-")[2]) for entry in (folder / RECORD).glob("*")}
    return sorted(name for name in names if is_own(folder, name))


def claim(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which any of these names is taken by someone else's file."""
    if not (folder / RECORD).is_dir():
        for name in _unrecorded_results(folder):
            _record(folder, name, folder / name)
    if foreign := [name for name in names if lexists(folder / name) and not is_own(folder, name)]:
        raise StudyError(
            f"The folder {folder} holds {', '.join(foreign)}, which Primum did not write in this form and would "
            "replace. Move or rename what you want to keep, or choose another `output`."
        )


@contextmanager
def publishing(folder: Path, within: Path | None = None) -> Iterator[Path]:
    """An empty scratch folder, whose files move to the same places in `folder` if the block ends well."""
    (folder / STATE).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=within or folder / STATE) as scratch:
        yield Path(scratch)
        files = {path.relative_to(scratch).as_posix(): path for path in Path(scratch).rglob("*") if path.is_file()}
        claim(folder, files)
        # The page and the summary say that the rest is there, so they go last.
        for name in sorted(files, key=lambda name: name in RESULTS[:2]):
            _place(folder, name, files[name])


def move(folder: Path, name: str, new_name: str) -> None:
    entry = _entry(folder, name, folder / name)
    _place(folder, new_name, folder / name)
    _forget(folder, name, entry)


def discard(folder: Path, prefix: str = "") -> None:
    """Delete Primum's own files whose names start so."""
    for name in own_files(folder):
        if name.startswith(prefix):
            entry = _entry(folder, name, folder / name)
            (folder / name).unlink()
            _forget(folder, name, entry)


def _entry(folder: Path, name: str, content: Path) -> Path:
    return folder / RECORD / f"{file_digest(content)[:32]}-{quote(name, safe='')}"


def _record(folder: Path, name: str, content: Path) -> None:
    (folder / RECORD).mkdir(parents=True, exist_ok=True)
    _entry(folder, name, content).touch()


def _place(folder: Path, name: str, source: Path) -> None:
    _record(folder, name, source)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, folder / name)


def _forget(folder: Path, name: str, entry: Path) -> None:
    entry.unlink()
    for parent in Path(name).parents[:-1]:
        with suppress(OSError):  # it holds something else
            (folder / parent).rmdir()


def _unrecorded_results(folder: Path) -> list[str]:
    """The results of version 0.1, which kept no record. It signed each page, and embedded the page's figures."""
    page = (folder / "report.html").read_bytes() if (folder / "report.html").is_file() else b""
    signed = b"Made by Primum 0.1.0." in page
    names: list[str] = []
    if any(folder.glob("delivery/*/delivered")):
        names += RESULTS[1:]
    if signed and any(folder.glob("delivery/*/verdict.txt")):
        names += RESULTS[:1]
    if signed and folder.name == "evaluation":
        names += RESULTS[:2]
    for figure in folder.glob("figures/*.svg") if "report.html" in names else ():
        if b"base64," + base64.b64encode(figure.read_bytes()) + b'"' in page:
            names += [f"figures/{figure.name}", f"figures/{figure.stem}.pdf"]
    return [name for name in names if (folder / name).is_file()]
