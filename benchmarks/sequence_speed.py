"""CPU seconds of `primum.learn`, as stages and patients grow. Each stage has fresh covariates.

python benchmarks/sequence_speed.py
"""

import argparse
import time
from dataclasses import replace

import primum
from primum.simulate import SCENARIOS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenario", choices=SCENARIOS, default="planted_arms")
    parser.add_argument("--stages", type=int, nargs="+", default=[2, 4, 6])
    parser.add_argument("--patients", type=int, nargs="+", default=[5000, 50_000])
    args = parser.parse_args()
    once = replace(SCENARIOS[args.scenario], harms=())
    primum.learn(once.repeated(2).draw(1000, 1), once.repeated(2).study())  # so that no import is timed
    for patients in args.patients:
        for stages in args.stages:
            scenario = once.repeated(stages)
            table, start = scenario.draw(patients, 1), time.process_time()
            primum.learn(table, scenario.study())
            print(f"{stages} stages, {patients:,} patients: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
