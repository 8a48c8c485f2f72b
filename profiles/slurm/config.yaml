# docs/cluster.md says how to name a partition and an account.
executor: slurm
jobs: 50
local-cores: 2
retries: 2 # each with twice the memory and time
latency-wait: 60
# Most jobs take less time than the default polling would wait.
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
