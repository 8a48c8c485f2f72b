# The results have fixed names, so each rule also leaves a receipt under the study's key.


rule deliver:
    """The results that programs read."""
    input:
        cohort=rules.clean.output.cohort,
        result=rules.refit.output.result,
    output:
        summary=f"{OUT}/summary.json",
        policy=f"{OUT}/policy.json",
        recommendations=f"{OUT}/recommendations.parquet",
        settings=f"{OUT}/settings.json",
        receipt=f"{RUN.delivery}/delivered.txt",
    log:
        text=f"{OUT}/logs/{KEYS.delivery}/deliver.log",
        cost=f"{OUT}/benchmarks/{KEYS.delivery}/deliver.tsv",
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 10, DATA_MB),
        runtime=scaled(10, 0.01, DATA_MB),
    params:
        step=RUN.step(KEYS.delivery),
    message:
        "Writing the summary, the policy and each patient's recommendation"
    shell:
        "exec {params.step:q} deliver --cohort {input.cohort:q} --result {input.result:q} --output {output.receipt:q}"
        " --cost {log.cost:q} >{log.text:q} 2>&1"


rule report:
    """It writes figures/ too. Snakemake would empty that folder if it were an output, the user's files and all."""
    input:
        cohort=rules.clean.output.cohort,
        result=rules.refit.output.result,
    output:
        report=f"{OUT}/report.html",
        receipt=f"{RUN.delivery}/verdict.txt",
    log:
        text=f"{OUT}/logs/{KEYS.delivery}/report.log",
        cost=f"{OUT}/benchmarks/{KEYS.delivery}/report.tsv",
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 6),
        runtime=scaled(10, 0.01),
    params:
        step=RUN.step(KEYS.delivery),
    message:
        "Drawing the report"
    shell:
        "exec {params.step:q} report --cohort {input.cohort:q} --result {input.result:q} --output {output.receipt:q}"
        " --cost {log.cost:q} >{log.text:q} 2>&1"
