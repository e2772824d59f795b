# Writes a made-up study and R's answers for it. Run `Rscript make.R` in this folder.
library(logistf)
library(SKAT)
set.seed(1)
save <- function(table, name) write.table(table, name, sep = "\t", quote = FALSE, row.names = FALSE)

n <- 400
people <- data.frame(age = round(rnorm(n, 50, 10)), pc = round(rnorm(n, 0, 0.01), 4), site = sample(0:2, n, TRUE))
g <- sapply(exp(runif(24, log(0.003), log(0.04))), function(f) rbinom(n, 2, f))
g[cbind(sample(n, 24), 1:24)] <- 1
risk <- 0.03 * (people$age - 50) + 40 * people$pc + 0.4 * people$site + 1.5 * rowSums(g[, 1:4]) - g[, 10]
people$status <- rbinom(n, 1, plogis(risk - 1.8))
people$level <- round(0.5 * risk + rnorm(n), 3)
g[sample(length(g), 200)] <- NA

burden <- function(carriers) replace(numeric(n), carriers, round(runif(length(carriers), 0.02, 0.1), 3))
cases <- which(people$status == 1)
controls <- which(people$status == 0)
w <- sapply(list(c(1, 0), c(0, 1), c(2, 1), c(8, 0), c(0, 30), c(19, 5), c(12, 60), c(45, 0)), function(k) {
  burden(c(sample(cases, k[1]), sample(controls, k[2])))
})
save(data.frame(people, w = w, g = g), "people.tsv")

models <- c(none = "1", strata = "factor(site)", covariates = "age + pc", both = "age + pc + factor(site)")
control <- logistf.control(maxit = 1000, maxstep = 50, lconv = 1e-10, gconv = 1e-10, xconv = 1e-10)
firth <- skat <- NULL
for (model in names(models)) {
  for (gene in seq_len(ncol(w))) {
    study <- cbind(people, w = w[, gene])
    fit <- logistf(as.formula(paste("status ~", models[model], "+ w")), study, control = control, pl = FALSE)
    test <- logistftest(fit, test = length(coef(fit)), control = control)
    firth <- rbind(firth, data.frame(model, gene, beta = coef(fit)[["w"]], statistic = 2 * abs(diff(test$loglik))))
  }
  for (trait in c("status", "level")) {
    formula <- as.formula(paste(trait, "~", models[model]))
    null <- SKAT_Null_Model(formula, people, out_type = if (trait == "status") "D" else "C", Adjustment = FALSE)
    for (span in list(c(1, 24), c(3, 10), c(11, 24), c(5, 6), c(7, 7))) {
      z <- g[, span[1]:span[2], drop = FALSE]
      plain <- suppressWarnings(SKAT(z, null))
      optimal <- suppressWarnings(SKAT(z, null, method = "SKATO"))
      skat <- rbind(skat, data.frame(
        model, trait, first = span[1], last = span[2], skat = plain$p.value, skato = optimal$p.value,
        converged = plain$param$Is_Converged == 1
      ))
    }
  }
}
save(firth, "logistf.tsv")
save(skat, "skat.tsv")
writeLines(paste(c("logistf", "SKAT"), c(format(packageVersion("logistf")), format(packageVersion("SKAT")))), "versions.txt")
