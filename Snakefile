# Primum: `snakemake --cores N` runs the bundled example, and `--configfile study.yaml` your own study.
#
# One decision:   clean -> nuisance[fold] -> grid[fold, task]   -> select -> refit -> deliver, report
# Two decisions:  clean -> effects[fold]  -> search[fold, task] -> select -> refit -> deliver, report

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.6")

# A checkout runs its own code, whichever Primum is installed.
sys.path.insert(0, str(Path(workflow.basedir, "scripts")))

from primum.workflow.resources import SMALL_DATA_MB, data_mb, scaled
from primum.workflow.run import PLAN_VARIABLE, Run

# From here on, paths are relative to the study's output folder.
RUN = Run(workflow, example=Path(workflow.basedir, "config", "ivf.yaml"))
PLAN = RUN.plan
LAUNCH = RUN.launcher
# Not among `params`, which Snakemake compares: a new cap makes a new plan, and must not rerun the fits.
STEP = [*LAUNCH, "primum.workflow.steps", PLAN.file]
DATA_MB = data_mb(PLAN.source.data)
IS_SMALL = DATA_MB < SMALL_DATA_MB
ONE_DECISION = len(PLAN.study.stages) == 1


envvars:
    PLAN_VARIABLE,


wildcard_constraints:
    fold=r"\d+",
    task=r"[^/]+",


include: "rules/clean.smk"
include: "rules/fit.smk"
include: "rules/solve.smk"
include: "rules/select.smk"
include: "rules/refit.smk"
include: "rules/report.smk"


if RUN.is_example:
    EXPERIMENTS = "../experiments"  # beside the example's output

    include: "rules/experiments.smk"


rule all:
    default_target: True
    input:
        rules.deliver.output,
        rules.report.output,
    message:
        "Done"


onstart:
    RUN.start()


onsuccess:
    RUN.finish()
