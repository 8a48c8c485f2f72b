rule grid:
    """Every path of policies for one fold, from its training rows."""
    input:
        cohort=rules.clean.output.cohort,
        fit=rules.nuisance.output.fit,
    output:
        grid=f"{OUT}/grid/{KEYS.grid}/fold_{{fold}}.parquet",
    log:
        text=f"{OUT}/logs/{KEYS.grid}/grid_{{fold}}.log",
        cost=f"{OUT}/benchmarks/{KEYS.grid}/grid_{{fold}}.tsv",
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 5),
        runtime=scaled(15, 0.05),
    params:
        step=RUN.step(KEYS.grid),
    message:
        "Searching for policies in fold {wildcards.fold}"
    shell:
        "exec {params.step:q} grid --fold {wildcards.fold} --cohort {input.cohort:q} --fits {input.fit:q}"
        " --output {output:q} --cost {log.cost:q} >{log.text:q} 2>&1"


rule select:
    """Pool the held-out folds, and test what the data can certify."""
    input:
        cohort=rules.clean.output.cohort,
        fits=expand(rules.nuisance.output.fit, fold=FOLDS),
        grids=expand(rules.grid.output.grid, fold=FOLDS),
    output:
        selection=f"{OUT}/select/{KEYS.result}/selection.parquet",
    log:
        text=f"{OUT}/logs/{KEYS.result}/select.log",
        cost=f"{OUT}/benchmarks/{KEYS.result}/select.tsv",
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 6),
        runtime=scaled(10, 0.01),
    params:
        step=RUN.step(KEYS.result),
    message:
        "Choosing and certifying on the held-out folds"
    shell:
        "exec {params.step:q} select --cohort {input.cohort:q} --fits {input.fits:q} --grids {input.grids:q}"
        " --output {output:q} --cost {log.cost:q} >{log.text:q} 2>&1"


rule refit:
    """Carry the choice to a policy fitted on all patients."""
    input:
        cohort=rules.clean.output.cohort,
        fits=rules.select.input.fits,
        grids=rules.select.input.grids,
        selection=rules.select.output.selection,
    output:
        result=f"{OUT}/refit/{KEYS.result}/result.parquet",
    log:
        text=f"{OUT}/logs/{KEYS.result}/refit.log",
        cost=f"{OUT}/benchmarks/{KEYS.result}/refit.tsv",
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 8),
        runtime=scaled(15, 0.02),
    params:
        step=RUN.step(KEYS.result),
    message:
        "Refitting on all patients"
    shell:
        "exec {params.step:q} refit --cohort {input.cohort:q} --fits {input.fits:q} --grids {input.grids:q}"
        " --selection {input.selection:q} --output {output:q} --cost {log.cost:q} >{log.text:q} 2>&1"
