"""The debiased estimate: the ALE curve of E[y | x], with intervals that cover it.

A learner shrinks effects, and leaks them onto correlated features. This estimator uses the learners
only as controls, in one unpenalised least-squares fit:

    y = a + sum_j s_j(x_j) + sum_jk c_jk z_j z_k + sum_m b_m r_m(x) + e

Here s_j is a natural cubic spline, or a set of dummies; z_j is the standardised feature; and r_m is
what learner m predicted for a held-out row beyond its own main effects. This is not double machine
learning: nothing learns x_j from the other features, and only the fit's own columns are partialled out.

In the order of the work:

1. `remainder.py` gives r_m, while each fold's model is at hand.
2. `knots.py` chooses the splines' knots, for all the groups together.
3. `terms.py` and `matrix.py` build the columns, and fill those of missing values by prediction.
4. `regression.py` chooses the products and solves the fit.
5. `readout.py` writes a feature's ALE curve as a linear function of the coefficients.
6. `variance.py` sums each row's influence on that curve; `floors.py` and `balancing.py` correct it.
7. `smoothing.py` smooths each numeric curve afterwards.

`fit.py` runs steps 3 to 7 for one group, and is the place to start reading.

An array's dimension of "changes" is a change in one curve, laid end to end: the effect at each point, the
mass at each point, the mean outcome, the effect of each code, and the spline's heights.
"""
