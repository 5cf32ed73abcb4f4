"""The debiased estimate: the ALE curve of E[y | x], with intervals that cover it.

It is the curve of one penalised regression on the outcome's own link:

    link(mu) = a + splines + steps + products + the learners' remainders

A step between two levels is then corrected with a propensity score, so that it is right if either the
outcome's regression or that of the levels is. In the order of the work:

1. `specification.py` chooses each number's axis and knots, for all the groups together.
2. `remainder.py` gives what each learner found beyond main effects, while its fold's model is at hand.
3. `model.py` chooses the link, and fits the regression with `alescore.regression`. For a time to an event,
   it is Cox's.
4. `means.py` gives the mean prediction of some rows at some values. Every number is made of such means.
5. `levels.py` makes the means at levels doubly robust, with the propensity scores of `overlap.py`.
6. `curve.py` adds the means up into a curve and its errors.

`fit.py` runs steps 3 to 6 for one group, and is the place to start reading.
"""
