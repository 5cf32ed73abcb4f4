# Writes expected.json and margins.json from data.csv, which make_data.py simulates. Run in this folder: Rscript make.R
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
fay_weights <- as.matrix(data[grep("^rep", names(data))])
replicated <- function(type, ..., weights = fay_weights) {
  suppressWarnings(svrepdesign(data = data, weights = ~w, repweights = weights, type = type, mse = TRUE, ...))
}
halves <- 2 * data$w * (fay_weights > data$w)
in_stratum <- outer(data$stratum, 1:8, "==")
without_a_stratum <- data$w * 8 / 7 * !in_stratum
one_for_a_zone <- data$w * ifelse(in_stratum, 2 * (data$unit %% 2), 1)
two_for_a_zone <- cbind(one_for_a_zone, 2 * data$w - one_for_a_zone)
finite <- svydesign(~unit, strata = ~stratum, weights = ~w, data = data, nest = TRUE, fpc = ~I(stratum + 4))

design <- stratified(data)
fay <- replicated("Fay", rho = 0.5)
found <- list(
  strata = effects(linear(design)),
  domain = effects(linear(subset(design, wave == 2))),
  logit = effects(svyglm(passed ~ x + urban + kind, design, family = quasibinomial(), epsilon = 1e-12)),
  fay = effects(linear(fay)),
  brr = effects(linear(replicated("BRR", weights = halves))),
  sdr = effects(linear(replicated("successive-difference"))),
  jk1 = effects(linear(replicated("JK1", scale = 7 / 8, weights = without_a_stratum))),
  jk2 = effects(linear(replicated("JK2", weights = one_for_a_zone))),
  zones = effects(linear(replicated("other", scale = 0.5, rscales = rep(1, 16), weights = two_for_a_zone))),
  fpc = effects(linear(as.svrepdesign(finite, type = "JKn", mse = TRUE))),
  bootstrap = effects(linear(replicated("bootstrap", weights = halves))),
  scales = effects(linear(replicated("other", scale = 1, rscales = (1:8) / 10))),
  plausible = effects(MIcombine(lapply(c("pv1", "pv2", "pv3"), function(y) linear(fay, y))))
)
options(survey.lonely.psu = "adjust")
found$lonely <- effects(linear(stratified(subset(data, stratum != 1 | unit == 1))))
writeLines(toJSON(found, digits = 12, pretty = TRUE), "expected.json")

# Predictive margins.
data$city <- factor(data$urban)
data$score <- data$pv1 + 10
linearised <- svydesign(~unit, strata = ~stratum, weights = ~w, data = data, nest = TRUE)
margins <- function(fit) {
  found <- svypredmeans(fit, ~city)
  ratio <- svycontrast(found, quote(log(`1` / `0`)))
  in_order <- order(names(coef(found)))
  list(
    estimate = unname(coef(found))[in_order], std_error = unname(SE(found))[in_order],
    log_ratio = unname(coef(ratio)), log_ratio_error = as.numeric(SE(ratio))
  )
}
found <- list(
  linear = margins(svyglm(score ~ x + kind, linearised)),
  logit = margins(svyglm(passed ~ x + kind, linearised, family = quasibinomial(), epsilon = 1e-12))
)
writeLines(toJSON(found, digits = 12, pretty = TRUE, auto_unbox = TRUE), "margins.json")

# Table 1, by urban.
described <- lapply(0:1, function(value) {
  part <- subset(linearised, urban == value)
  list(
    mean = unname(coef(svymean(~x, part))), sd = sqrt(as.numeric(svyvar(~x, part))),
    quartiles = unname(coef(svyquantile(~x, part, c(0.25, 0.5, 0.75), ci = FALSE))),
    shares = unname(coef(svymean(~ factor(kind), part)))
  )
})
writeLines(toJSON(described, digits = 12, pretty = TRUE, auto_unbox = TRUE), "described.json")
