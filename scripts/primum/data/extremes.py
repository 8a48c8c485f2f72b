"""Values that are more likely a code for unknown, such as 999 or -1, than a measurement."""

import re

import numpy as np

from primum.data.arrays import Floats
from primum.data.cells import BLANK_WORDS
from primum.data.columns import Column
from primum.study.wording import fold

UNKNOWN = re.compile(
    r"|\?+|-+|unk|unknown|missing( data| value)?|no data|lost to follow.?up|(don'?t|do not) know"
    r"|not (known|recorded|done|assessed|evaluable|evaluated|reported|available|measured|stated)"
)
UNANSWERED = re.compile(r"refused?|declined|no (answer|response)|not (applicable|asked|answered|sure)|dk|inap\.?")
LEADING_CODE = re.compile(r"^\W*\d+\W+")  # as in "9 = Unknown"

CODE = re.compile(r"-?(9+[678]?|8+|7+)(\.[89]+)?|-\d")
PLAIN_CODE = re.compile(r"-9(\.9+)?|-?(99+[678]?|888+|777+)(\.[89]+)?")  # needs no company to be suspect
MOST_CODES = 3  # at each end
NEIGHBOURS = 10
FAR_FROM_YES_NO = 6  # beside nothing but 0 and 1, or 1 and 2, any number so far off is a code or a slip
CHANCE_OF_FALSE_ALARM = 1e-4


def says_unknown(text: str, *, or_unanswered: bool = False) -> bool:
    """Whether a word or a label, such as `Don't know/Refused`, says that the value is not known."""
    text = LEADING_CODE.sub("", fold(text))
    patterns = (UNKNOWN, UNANSWERED) if or_unanswered else (UNKNOWN,)
    parts = [part.strip(" .") for part in text.split("/")]
    return text in BLANK_WORDS or all(any(pattern.fullmatch(part) for pattern in patterns) for part in parts)


def labelled_unknown(column: Column) -> list[float]:
    """The codes of a column of numbers whose labels say that they are no amount."""
    return [code for code, label in column.labelled_numbers.items() if says_unknown(label, or_unanswered=True)]


def likely_code(column: Column) -> float | None:
    """A number among measurements that its label calls unknown, or that is an `odd_code`."""
    unknown = [code for code in labelled_unknown(column) if code in column.numbers]
    return unknown[0] if unknown else odd_code(column)


def odd_code(column: Column, *, coded: bool = False) -> float | None:
    """A number that is written like a code, and stands apart from the rest.

    It must lie twice the others' whole range beyond them, or past a gap of r times their widest step. Where
    values thin out, chance puts k of them at the far end of such a gap with a probability of at most r^-k.
    One is enough if it has a label, or if the column is `coded`.
    """
    values, counts = np.unique(column.numbers[~np.isnan(column.numbers)], return_counts=True)
    for inward, repeats in ((values[::-1], counts[::-1]), (values, counts)):
        for place, value in enumerate(inward[: min(MOST_CODES, len(inward) - 1)]):
            count = np.inf if coded or value in column.labelled_numbers else repeats[place]
            if _stands_apart(column, value, count, inward[place + 1 :]):
                return float(value)
    return None


def _stands_apart(column: Column, value: float, count: float, rest: Floats) -> bool:
    written, gap = f"{value:.15g}", abs(value - rest[0])
    if PLAIN_CODE.fullmatch(written) and gap > 2 * np.ptp(rest) and len(column) >= 20:
        return True
    if len(rest) == 2 and sorted(rest) in ([0, 1], [1, 2]) and gap >= FAR_FROM_YES_NO:
        return True
    if not CODE.fullmatch(written) or len(rest) < 2:
        return False
    only_negative = value < 0 <= rest.min()
    if only_negative and value in column.labelled_numbers and not column.fully_labelled:
        return True  # a labelled -1 under a scale that starts at 0
    steps = gap / np.abs(np.diff(rest[:NEIGHBOURS])).max()
    return bool(steps >= (2 if only_negative else 3) and count * np.log(steps) > -np.log(CHANCE_OF_FALSE_ALARM))
