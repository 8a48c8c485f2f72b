"""How names are compared, and how faults are put to the user."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from primum.study.errors import StudyError

MOST_FAULTS_SHOWN = 40
INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f\u00ad"))
TYPESET = str.maketrans("‘’“”–—−", "''\"\"---")


def tidy(text: str) -> str:
    """The text without stray spaces or invisible marks."""
    return " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())


def fold(text: object, *, keep_case: bool = False) -> str:
    """What two spellings of one name or level have in common."""
    plain = tidy(unicodedata.normalize("NFKC", str(text))).translate(TYPESET)
    return plain if keep_case else plain.casefold()


def name_key(name: object) -> str:
    """What two spellings of a column's name have in common: `body_weight` and `Body Weight`, but not `1_1` and `11`."""
    return re.sub(r"(?<=[^\W\d_])[ _-]+(?=\w)|(?<=\d)[ _-]+(?=[^\W\d_])", "", fold(name))


def quote(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quote, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def nearest(name: str, known: Iterable[object], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    spelling = {fold(item)[:100]: item for item in known}
    close = difflib.get_close_matches(fold(name)[:100], spelling, n=1, cutoff=cutoff)
    return f" Did you mean {quote(spelling[close[0]])}?" if close else ""


class FaultsError(StudyError):
    """Several faults in one message."""

    def __init__(self, faults: Sequence[str], source: object = None) -> None:
        self.faults, self.source = list(dict.fromkeys(faults)), source
        super().__init__(self.faults, source)

    def __str__(self) -> str:
        if len(self.faults) == 1:
            return f"{self.source}: {self.faults[0]}" if self.source else self.faults[0]
        lines = [f"{self.source or 'The study'} has {len(self.faults)} faults:"]
        lines += [f"- {fault}" for fault in self.faults[:MOST_FAULTS_SHOWN]]
        if len(self.faults) > MOST_FAULTS_SHOWN:
            lines.append(f"- and {len(self.faults) - MOST_FAULTS_SHOWN} more.")
        return "\n".join(lines)


class Faults(list[str]):
    """The faults found so far, to be reported together."""

    @contextmanager
    def gathered(self, place: str = "", *, with_source: bool = False) -> Iterator[None]:
        """Note a fault in the block, under the `place` where the user wrote it, and carry on after it."""
        try:
            yield
        except FaultsError as error:
            # A fault that is already listed is not given again under another file's name.
            prefix = f"In {Path(str(error.source)).name}: " if with_source and error.source else ""
            self.extend([prefix + fault for fault in error.faults if fault not in self])
        except StudyError as error:
            self.append(f"{place}: {error}" if place else str(error))

    def refuse(self) -> None:
        if self:
            raise FaultsError(self)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before the faults that the block raises, unless they already have one."""
    try:
        yield
    except FaultsError as error:
        raise FaultsError(error.faults, error.source or source) from None
    except StudyError as error:
        raise FaultsError([str(error)], source) from None
