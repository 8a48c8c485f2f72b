FIT = "nuisance" if ONE_DECISION else "effects"
FITTED = f"{FIT}/{PLAN.keys.cohort}/fold_{{fold}}.parquet"


rule:
    """The models of one fold. They go first, so that short jobs fill the cores beside the last of them."""
    name:
        FIT
    input:
        cohort=rules.clean.output.cohort,
    output:
        FITTED,
    log:
        f"logs/{FIT}/fold_{{fold}}.log",
    benchmark:
        f"benchmarks/{FIT}/fold_{{fold}}.tsv"
    priority: 1
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 15),
        runtime=scaled(15, 0.05),
    message:
        "Fitting the models of fold {wildcards.fold}"
    shell:
        "exec {STEP:q} fit --cohort {input.cohort} --fold {wildcards.fold} --output {output} >{log} 2>&1"
