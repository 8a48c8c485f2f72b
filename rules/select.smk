rule select:
    """Pool the held-out folds, and choose what the data can certify."""
    input:
        cohort=rules.clean.output.cohort,
        fits=expand(FITTED, fold=PLAN.folds),
        solved=expand(SOLVED, fold=PLAN.folds, task=PLAN.tasks),
    output:
        selection=f"select/{PLAN.keys.result}/selection.parquet",
    log:
        "logs/select.log",
    benchmark:
        "benchmarks/select.tsv"
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 6),
        runtime=scaled(10, 0.01),
    message:
        "Choosing and certifying on the held-out folds"
    shell:
        "exec {STEP:q} select --cohort {input.cohort} --fits {input.fits} --solved {input.solved}"
        " --output {output} >{log} 2>&1"
