"""Users' files as bytes and text, with the system's errors in plain words."""

import codecs
import gzip
import json
import math
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from primum.study.errors import StudyError
from primum.study.sizes import MAX_TEXT_BYTES, MAX_UNPACKING_RATIO, UNPACKING_ALLOWANCE
from primum.study.wording import quote

PARTIAL = ".partial-"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_CHAOS = 0.2  # the library's own threshold, which would also turn some valid UTF-8 into Windows-1252


def read_bytes(path: Path, limit: int, what: str) -> bytes:
    try:
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                raw = file.read(limit + 1 if not path.is_file() else -1)
            if len(raw) <= limit:
                return raw
    except OSError as error:
        raise StudyError(f"The file cannot be read: {error.strerror}.") from None
    raise StudyError(f"The file is larger than {limit / 1e6:,.0f} MB, the limit for {what}.")


def refuse_overgrowth(path: Path, unpacked: int) -> None:
    limit = min(max(UNPACKING_ALLOWANCE, MAX_UNPACKING_RATIO * path.stat().st_size), MAX_TEXT_BYTES)
    if unpacked > limit:
        raise StudyError(
            f"The file unpacks to more than {limit / 1e6:,.0f} MB, the limit for a compressed file of its size. "
            "Save it uncompressed, or with fewer columns."
        )


def unpack(path: Path) -> bytes:
    pieces: list[bytes] = []
    try:
        with gzip.open(path) as file:
            while piece := file.read(2**24):
                pieces.append(piece)
                refuse_overgrowth(path, sum(map(len, pieces)))
    except (OSError, EOFError, zlib.error) as error:
        raise StudyError(f"The file cannot be unpacked as gzip: {error}.") from None
    return b"".join(pieces)


def as_utf8(raw: bytes, encoding: str | None = None) -> bytes:
    from charset_normalizer import from_bytes

    if encoding is None:
        # Almost any bytes decode as Windows-1252, so that reading must also look like text.
        found = from_bytes(raw, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
        readings = [reading for reading in found if reading.encoding != "cp1252" or reading.chaos < MOST_CHAOS]
        if not readings:
            raise StudyError(
                "The file does not read as UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 or, for a table, set "
                "`encoding`, such as cp1250 (Central European), cp1251 (Cyrillic), cp1252 (Western) or shift_jis."
            )
        # Valid UTF-8 is taken as such, however odd its symbols look.
        encoding = min((reading.encoding for reading in readings), key=ENCODINGS.index)
        if encoding == "utf_8":  # spares two copies of a large table
            return raw.removeprefix(codecs.BOM_UTF8)
    try:
        return raw.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise StudyError(f"`encoding` is {quote(encoding)}, which is unknown. Try utf-8 or cp1250.") from None
    except ValueError:
        raise StudyError(f"The file is not in the `encoding` {quote(encoding)}.") from None


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only if the block finishes."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            yield scratch
    except OSError as error:
        raise StudyError(f"{path} cannot be written: {error.strerror or error}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path with the same suffix, which becomes `path` only if the block ends well."""
    scratch = path.with_name(f"{PARTIAL}{secrets.token_hex(4)}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(value: Any, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")
