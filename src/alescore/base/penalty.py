"""scikit-learn 1.10 replaced a logistic regression's `C` with its inverse, `alpha`."""

import math

from sklearn.linear_model import LogisticRegression

NO_PENALTY = {"alpha": 0.0} if hasattr(LogisticRegression(), "alpha") else {"C": math.inf}
