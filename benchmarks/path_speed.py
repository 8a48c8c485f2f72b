"""One λ path against textbook Frank–Wolfe, started cold in each cell and run to the same tolerance.

python benchmarks/path_speed.py [--scenario linear] [--patients 3000]
"""

import argparse
import time
from unittest.mock import patch

import numpy as np

import primum
from primum.engine import one_thread
from primum.search.pluc import solve
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Hull, minimise
from primum.simulate import SCENARIOS

MOST_STEPS = 20_000


def textbook(criterion: Criterion, hull: Hull, tolerance: float) -> bool:
    """Steps of 2/(k + 2) towards the steepest vertex (Jaggi, 2013). Says whether it got there."""
    score = -hull.values[0]
    for step in range(MOST_STEPS):
        slope = criterion.mass * criterion.slope(score)
        gradient = hull.values @ slope
        atom = np.abs(gradient).argmax()
        vertex = -np.sign(gradient[atom]) * hull.values[atom]
        if slope @ (score - vertex) <= tolerance:
            return True
        score = score + 2 / (step + 2) * (vertex - score)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, default="linear")
    parser.add_argument("--patients", type=int, default=3000)
    options = parser.parse_args()
    scenario = SCENARIOS[options.scenario]
    with patch.object(solve, "minimise", wraps=minimise) as spy:
        primum.learn(scenario.draw(options.patients, 1), scenario.study() | {"grid": {"beta": [0.25]}})
    # The first fold's two paths, each with a hull of its own.
    hulls = list({id(cell.kwargs["hull"]): cell.kwargs["hull"] for cell in spy.call_args_list}.values())
    print("| path | Primum, ms | textbook, ms | ratio | cells that the textbook left unfinished |\n" + "|---" * 5 + "|")
    for name, hull in zip(("yes/no rule", "smooth, β = 0.25"), hulls, strict=False):
        cells = [cell for cell in spy.call_args_list if cell.kwargs["hull"] is hull]
        start = time.process_time()
        for cell in cells * 20:
            minimise(*cell.args, **cell.kwargs)
        ours, start = (time.process_time() - start) / 20, time.process_time()
        unfinished = sum(not textbook(cell.args[0], **cell.kwargs) for cell in cells)
        theirs = time.process_time() - start
        print(f"| {name} | {1e3 * ours:.1f} | {1e3 * theirs:.0f} | {theirs / ours:.0f} | {unfinished} |")


if __name__ == "__main__":
    with one_thread():
        main()
