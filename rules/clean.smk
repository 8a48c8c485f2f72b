rule clean:
    """Every fault of the data surfaces here, before any fitting."""
    output:
        cohort=f"clean/{PLAN.keys.cohort}/cohort.parquet",
    log:
        "logs/clean.log",
    benchmark:
        "benchmarks/clean.tsv"
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 2
    resources:
        mem_mb=scaled(1000, 10, DATA_MB),
        runtime=scaled(10, 0.01, DATA_MB),
    message:
        "Reading and checking the data"
    shell:
        "exec {STEP:q} clean --threads {threads} --output {output} >{log} 2>&1"
