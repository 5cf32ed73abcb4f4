"""What the four metrics are compared with: marginal effects, coefficients, permutation, SHAP."""
