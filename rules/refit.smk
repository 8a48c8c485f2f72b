rule refit:
    """Carry the choice to a policy fitted on all patients."""
    input:
        cohort=rules.clean.output.cohort,
        fits=rules.select.input.fits,
        selection=rules.select.output.selection,
    output:
        result=f"refit/{PLAN.keys.result}/result.parquet",
    log:
        "logs/refit.log",
    benchmark:
        "benchmarks/refit.tsv"
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 8),
        runtime=scaled(15, 0.02),
    message:
        "Refitting on all patients"
    shell:
        "exec {STEP:q} refit --cohort {input.cohort} --fits {input.fits} --selection {input.selection}"
        " --output {output} >{log} 2>&1"
