SOLVE = "grid" if ONE_DECISION else "search"
SOLVED = f"{SOLVE}/{PLAN.keys.solve}/fold_{{fold}}/{{task}}.parquet"


rule:
    """One task in one fold: a whole path of lambdas, or a search for both rules."""
    name:
        SOLVE
    input:
        cohort=[] if ONE_DECISION else rules.clean.output.cohort,
        fit=FITTED,
    output:
        SOLVED,
    log:
        f"logs/{SOLVE}/fold_{{fold}}/{{task}}.log",
    benchmark:
        f"benchmarks/{SOLVE}/fold_{{fold}}/{{task}}.tsv"
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 10),
        runtime=scaled(15, 0.05),
    message:
        "Solving {wildcards.task} in fold {wildcards.fold}"
    shell:
        "exec {STEP:q} solve --cohort {input.cohort} --fits {input.fit} --task {wildcards.task}"
        " --output {output} >{log} 2>&1"
