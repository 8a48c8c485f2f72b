# The files at the top of the output have fixed names, so each rule also leaves a receipt under the study's key.


rule deliver:
    input:
        cohort=rules.clean.output.cohort,
        result=rules.refit.output.result,
    output:
        "summary.json",
        "policy.json",
        "recommendations.parquet",
        "settings.json",
        receipt=touch(f"{PLAN.delivery}/delivered"),
    log:
        "logs/deliver.log",
    benchmark:
        "benchmarks/deliver.tsv"
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 10, DATA_MB),
        runtime=scaled(10, 0.01, DATA_MB),
    message:
        "Writing the summary, the policy and each patient's recommendation"
    shell:
        "exec {STEP:q} deliver --cohort {input.cohort} --result {input.result} >{log} 2>&1"


rule report:
    input:
        cohort=rules.clean.output.cohort,
        result=rules.refit.output.result,
    output:
        "report.html",
        directory("figures"),
        receipt=PLAN.closing_line,
    log:
        "logs/report.log",
    benchmark:
        "benchmarks/report.tsv"
    localrule: IS_SMALL
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=scaled(1000, 6),
        runtime=scaled(10, 0.01),
    message:
        "Drawing the report"
    shell:
        "exec {STEP:q} report --cohort {input.cohort} --result {input.result} --output {output.receipt} >{log} 2>&1"
