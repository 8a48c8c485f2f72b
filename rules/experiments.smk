# `snakemake --cores N experiments` reruns the papers' experiments; docs/experiments.md shows what they find.

from primum.workflow.plan import code_digests, digest

EXPERIMENTS = "results/experiments"
CODE = digest(code_digests(["."]))  # so that runs of other code are repeated
REPLICATES = {"constrained": 20, "assisted": 30}
RUNS = {
    "constrained": (["linear", "threshold"], ["none", "alternating"]),
    "assisted": (["alcohol", "delayed"], ["relaxed", "direct", "msm"]),
}


rule experiment:
    output:
        f"{EXPERIMENTS}/runs/{CODE}/{{paper}}-{{scenario}}-{{method}}.parquet",
    log:
        f"{EXPERIMENTS}/logs/{{paper}}-{{scenario}}-{{method}}.log",
    conda:
        "../envs/primum.yaml"
    threads: 1
    resources:
        mem_mb=1500,
        runtime=20,
    params:
        replicates=lambda wildcards: REPLICATES[wildcards.paper],
        launcher=RUN.launcher,
    message:
        "Experiment on {wildcards.scenario}: {wildcards.method}"
    shell:
        "exec {params.launcher:q} primum.simulate.experiments.steps {wildcards.paper} --scenario {wildcards.scenario}"
        " --method {wildcards.method} --replicates {params.replicates} --output {output:q} >{log:q} 2>&1"


rule experiments:
    input:
        [
            expand(rules.experiment.output, paper=paper, scenario=scenarios, method=methods)
            for paper, (scenarios, methods) in RUNS.items()
        ],
    output:
        multiext(f"{EXPERIMENTS}/", "effects.svg", "policies.svg", "search.svg", "policies.csv", "search.csv"),
    log:
        f"{EXPERIMENTS}/logs/draw.log",
    localrule: True
    conda:
        "../envs/primum.yaml"
    params:
        folder=lambda wildcards, output: str(Path(output[0]).parent),
        launcher=RUN.launcher,
    message:
        "Drawing the experiments into results/experiments"
    shell:
        "exec {params.launcher:q} primum.simulate.experiments.steps draw --runs {input:q} --output {params.folder:q}"
        " >{log:q} 2>&1"
