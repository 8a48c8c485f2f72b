"""What the Snakemake rules stand on: the plan of a run, its output folder, and the steps that jobs execute."""
