# Writes the files that test_r_files.py reads, and what R itself prints of each column.
library(bit64)
library(haven)
library(survival)

frame <- data.frame(id = 4:1)
frame$big <- as.integer64(c("1000", "9007199254740993", NA, "-5"))
frame$answer <- labelled_spss(c(1, 2, 9, 98), c(Yes = 1, No = 2, Refused = 9),
  na_values = 9, na_range = c(90, 99), label = "The answer"
)
frame$series <- ts(c(1.5, 2.5, 3.5, 4.5), start = 2001)
frame$moment <- as.POSIXct("2020-01-01 00:30:00", tz = "Asia/Tokyo") + 0:3
frame$calendar <- as.POSIXlt(c("2019-12-31 23:00:00", NA, "2020-02-29 01:02:03", "2021-01-01 00:00:00"), tz = "UTC")
frame$text <- as.character(c(1L, NA, 3L, 4L))
frame$scaled <- scale(c(-1, -1, 1, 1), scale = FALSE)
frame$level <- addNA(factor(c("a", NA, "b", "a")))
frame$day <- as.Date("2020-03-01") + c(0, Inf, NA, 1)
frame$survival <- Surv(c(5, 6, 7, 8), c(1, 0, 0, 1))
frame$items <- list(1, 2:3, "a", NULL)
frame$roman <- as.roman(1:4)
helper <- compiler::cmpfun(function(x) x + 1)
save(helper, frame, file = "workspace.rda")
saveRDS(data.frame(a = 1:3, a = 4:6, check.names = FALSE), "repeated.rds")

printed <- list(
  id = frame$id, big = as.character(frame$big), answer = as.character(as_factor(zap_missing(frame$answer))),
  series = as.numeric(frame$series), moment = format(frame$moment), calendar = format(frame$calendar),
  text = frame$text, scaled = c(frame$scaled), survival.time = frame$survival[, "time"],
  survival.status = frame$survival[, "status"]
)
write.csv(as.data.frame(printed), "printed.csv", row.names = FALSE, na = "")
