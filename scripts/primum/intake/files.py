"""Small files in, and whole files out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from primum.errors import StudyError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path, limit: int, what: str) -> bytes:
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise StudyError(f"The file cannot be read: {error.strerror}.") from None
    if len(raw) > limit:
        raise StudyError(f"The file is larger than {limit / 1e6:g} MB, the limit for {what}.")
    return raw


def decode(raw: bytes) -> str:
    from charset_normalizer import from_bytes

    text = from_bytes(raw, cp_isolation=ENCODINGS, threshold=1.0).best()
    if text is None:
        raise StudyError("The file is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(text)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only if the block finishes."""
    scratch = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise StudyError(f"{path} cannot be written: {error.strerror or error}.") from None
