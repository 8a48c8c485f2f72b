# The peer: grf's forests for benefit and harm, with their defaults, on one thread. Prints the CPU seconds of fitting.
#   Rscript benchmarks/grf_peer.R STUDY.csv NEW.csv HORIZON EFFECTS.csv
arguments <- commandArgs(trailingOnly = TRUE)
study <- read.csv(arguments[1])
new <- as.matrix(read.csv(arguments[2]))
x <- as.matrix(study[colnames(new)])

seconds <- system.time({
  benefit <- grf::causal_survival_forest(
    x, study$months, study$treated, study$died,
    W.hat = 0.5, horizon = as.numeric(arguments[3]), num.threads = 1, seed = 1
  )
  harm <- grf::causal_forest(x, study$toxicity, study$treated, W.hat = 0.5, num.threads = 1, seed = 1)
})

# Out-of-bag effects for the study's patients, then those for the new ones.
effects <- function(forest) c(predict(forest)$predictions, predict(forest, new, num.threads = 1)$predictions)
write.csv(data.frame(benefit = effects(benefit), harm = effects(harm)), arguments[4], row.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]])
