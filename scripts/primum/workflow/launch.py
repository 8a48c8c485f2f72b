"""How every job starts: `python -P launch.py MODULE ARGUMENT...` runs a module of the package that holds this file.

The job's Python may be a conda environment's, which has no Primum, or have another copy of it installed.
"""

import gc
import importlib.util
import os
import runpy
import sys
import threading
import time
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def import_own_package() -> None:
    spec = importlib.util.spec_from_file_location("primum", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["primum"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["primum"])


def end_with(parent: int) -> None:
    """A job of a run that was killed would otherwise go on beside the run that resumes it."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
    # Sums taken in one order give the same bytes on any number of cores.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    import_own_package()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    gc.freeze()  # Python would search every library for garbage on its way out: a fifth of a short job
