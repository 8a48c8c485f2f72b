# Primum: `snakemake --cores N` runs the bundled example, and `--configfile study.yaml` your own study.
#
#     clean -> nuisance[fold] -> grid[fold] -> select -> refit -> deliver, report

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.14.6")

# A checkout runs its own code, whichever Primum is installed.
ROOT = Path(workflow.snakefile).absolute().parent
sys.path.insert(0, str(ROOT / "scripts"))

from primum.workflow.resources import SMALL_DATA_MB, data_mb, scaled
from primum.workflow.run import Run

RUN = Run(workflow, config, ROOT)
OUT = RUN.folder
KEYS = RUN.plan.keys
FOLDS = RUN.plan.source.study.all_folds
DATA_MB = sum(data_mb(Path(table)) for table in RUN.plan.digests)
IS_SMALL = DATA_MB < SMALL_DATA_MB


envvars:
    RUN.variable,


wildcard_constraints:
    fold=r"\d+",


include: "rules/models.smk"
include: "rules/policy.smk"
include: "rules/results.smk"


if RUN.is_example:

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
