rule clean:
    """Every fault of the data surfaces here, before any fitting."""
    input:
        RUN.tables,
    output:
        cohort=f"{OUT}/clean/{KEYS.models}/cohort.parquet",
    log:
        text=f"{OUT}/logs/{KEYS.models}/clean.log",
        cost=f"{OUT}/benchmarks/{KEYS.models}/clean.tsv",
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 2
    resources:
        mem_mb=scaled(1000, 10, DATA_MB),
        runtime=scaled(10, 0.01, DATA_MB),
    params:
        step=RUN.step(KEYS.models),
    message:
        "Reading and checking the data"
    shell:
        "exec {params.step:q} clean --threads {threads} --output {output:q} --cost {log.cost:q} >{log.text:q} 2>&1"


rule nuisance:
    """The models of one fold. They go first, so that short jobs fill the cores beside the last of them."""
    input:
        cohort=rules.clean.output.cohort,
    output:
        fit=f"{OUT}/nuisance/{KEYS.models}/fold_{{fold}}.parquet",
    log:
        text=f"{OUT}/logs/{KEYS.models}/nuisance_{{fold}}.log",
        cost=f"{OUT}/benchmarks/{KEYS.models}/nuisance_{{fold}}.tsv",
    priority: 1
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 8),
        runtime=scaled(15, 0.05),
    params:
        step=RUN.step(KEYS.models),
    message:
        "Fitting the models of fold {wildcards.fold}"
    shell:
        "exec {params.step:q} nuisance --fold {wildcards.fold} --cohort {input.cohort:q} --output {output:q}"
        " --cost {log.cost:q} >{log.text:q} 2>&1"
