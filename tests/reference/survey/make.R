# Writes expected.json from data.csv, which make_data.py simulates. Run in this folder: Rscript make.R
# Needs the packages survey, mitools and jsonlite.
suppressMessages({library(survey); library(mitools); library(jsonlite)})
options(survey.replicates.mse = TRUE)
data <- read.csv("data.csv")

effects <- function(fit) list(estimate = unname(coef(fit)[-1]), std_error = unname(sqrt(diag(vcov(fit)))[-1]))
linear <- function(design, y = "pv1") svyglm(reformulate(c("x", "urban", "kind"), y), design)
stratified <- function(rows) {
  design <- svydesign(~unit, strata = ~stratum, weights = ~w, data = rows, nest = TRUE)
  as.svrepdesign(design, type = "JKn", mse = TRUE)
}
replicated <- function(type, ...) {
  suppressWarnings(svrepdesign(data = data, weights = ~w, repweights = "^rep[0-9]+", type = type, mse = TRUE, ...))
}

design <- stratified(data)
fay <- replicated("Fay", rho = 0.5)
found <- list(
  strata = effects(linear(design)),
  domain = effects(linear(subset(design, wave == 2))),
  logit = effects(svyglm(passed ~ x + urban + kind, design, family = quasibinomial(), epsilon = 1e-12)),
  fay = effects(linear(fay)),
  brr = effects(linear(replicated("BRR"))),
  sdr = effects(linear(replicated("successive-difference"))),
  jk1 = effects(linear(replicated("JK1", scale = 7 / 8))),
  jk2 = effects(linear(replicated("JK2"))),
  bootstrap = effects(linear(replicated("bootstrap"))),
  scales = effects(linear(replicated("other", scale = 1, rscales = (1:8) / 10))),
  plausible = effects(MIcombine(lapply(c("pv1", "pv2", "pv3"), function(y) linear(fay, y))))
)
options(survey.lonely.psu = "adjust")
found$lonely <- effects(linear(stratified(subset(data, stratum != 1 | unit == 1))))
writeLines(toJSON(found, digits = 12, pretty = TRUE), "expected.json")
