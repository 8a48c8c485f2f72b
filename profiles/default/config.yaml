# Snakemake reads this unasked.
scheduler: greedy
show-failed-logs: true
# Primum locks the output folder itself, with a lock that ends with the run. A killed run then needs no --unlock.
nolock: true
rerun-incomplete: true
# The name of each step's folder already stands for its code, settings and data.
rerun-triggers: [mtime]
