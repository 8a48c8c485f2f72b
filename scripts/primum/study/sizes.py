"""The sizes past which input is refused. `docs/limits.md` lists them."""

from primum.study.errors import StudyError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_LEVELS = 1_000
MAX_LEVEL_CELLS = 200_000_000  # one covariate's levels times the rows, as each level is a column of numbers
MAX_GRID_CELLS = 10_000
MAX_STUDY_BYTES = 1_000_000
MAX_STUDY_VALUES = 25_000
MAX_POLICY_BYTES = 100_000_000
MAX_TEXT_BYTES = 4_000_000_000
MAX_SHEET_CELLS = 100_000_000

# Within these, squares and cubes of the data neither overflow nor vanish.
LARGEST_NUMBER = 1e50
SMALLEST_SPREAD = 1e-50

# A compressed file may unpack to the allowance, or to this many times its size, up to MAX_TEXT_BYTES.
UNPACKING_ALLOWANCE = 100_000_000
MAX_UNPACKING_RATIO = 100


def refuse_oversize(*, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise StudyError(f"The table has more than {MAX_ROWS:,} rows, which is the limit.")
    if columns > MAX_COLUMNS:
        raise StudyError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
