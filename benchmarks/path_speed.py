"""One λ path against textbook Frank–Wolfe, started cold in each cell and run to the same tolerance.

python benchmarks/path_speed.py [--scenario linear] [--patients 3000]
"""

import argparse
import time

import numpy as np
from primum.design import one_thread
from primum.single import stages

from primum.data.clean import clean
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Hull
from primum.search.pluc.solve import cell_criterion, project, solve_path, tolerance_for
from primum.search.prices import choose_direction
from primum.simulate.one_decision import SCENARIOS, simulate
from primum.study.study_file import parse_study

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
    study = parse_study(scenario.study())
    training = stages.fit(clean(simulate(scenario, options.patients, 1), study), study, 0).splits[0].training
    hull, _, fitted = project(training)
    direction = choose_direction(training, study, fitted)
    print("| path | Primum, ms | textbook, ms | ratio | cells that the textbook left unfinished |\n" + "|---" * 5 + "|")
    for name, beta, smooth in (("yes/no rule", 0.0, False), ("smooth, β = 0.25", 0.25, True)):
        start = time.process_time()
        for _ in range(20):
            path = solve_path(training, study, beta, smooth=smooth)
        ours = (time.process_time() - start) / 20
        same_hull = Hull(path.atoms.values(training.x[training.train]), hull.mass)
        start = time.process_time()
        criteria = [
            cell_criterion(direction, c.multiplier, c.scale, beta, hull.mass, training.contrasts) for c in path.cells
        ]
        unfinished = sum(not textbook(c, same_hull, tolerance_for(c)) for c in criteria)
        theirs = time.process_time() - start
        print(f"| {name} | {1e3 * ours:.1f} | {1e3 * theirs:.0f} | {theirs / ours:.0f} | {unfinished} |")


if __name__ == "__main__":
    with one_thread():
        main()
