# Prints the CPU seconds of SKATBinary's resampling. Arguments: doses (people x variants), status, gene sizes, resamples.
suppressMessages(library(SKAT))
arguments <- commandArgs(TRUE)
doses <- as.matrix(read.table(arguments[1]))
status <- scan(arguments[2], quiet = TRUE)
gene <- rep(seq_along(sizes <- scan(arguments[3], quiet = TRUE)), sizes)
null <- SKAT_Null_Model(status ~ 1, out_type = "D", Adjustment = FALSE)
used <- system.time(for (one in unique(gene)) {
  SKATBinary(doses[, gene == one, drop = FALSE], null, method.bin = "ER", N.Resampling = as.numeric(arguments[4]))
})
cat(used[["user.self"]] + used[["sys.self"]])
