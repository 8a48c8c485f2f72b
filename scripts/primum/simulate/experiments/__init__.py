"""The experiments of the two papers, rerun on our simulators. `rules/experiments.smk` runs them."""
