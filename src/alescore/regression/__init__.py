"""The package's one regression: link(mu) = X b, with a normal prior on some of the coefficients.

The debiased estimate, its propensity scores and the presets `linear`, `logit` and `poisson` are all
this regression. They differ in their terms.

1. `terms.py` turns one feature into columns, and `formula.py` puts the terms and their products together.
2. `matrix.py` holds the rows, and `filling.py` predicts the columns of their missing values.
3. `solving.py` finds the coefficients for a link of `links.py`, and `penalties.py` their penalties.
4. `search.py` adds the steps and products that the residuals call for.
5. `variance.py` gives the coefficients' errors, with the algebra of `least_squares.py`.
"""
