"""The sizes past which input is refused. `docs/limits.md` lists them."""

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_LEVELS = 1_000
MAX_GRID_CELLS = 10_000
MAX_STUDY_BYTES = 1_000_000
MAX_STUDY_VALUES = 50_000
MAX_POLICY_BYTES = 100_000_000
