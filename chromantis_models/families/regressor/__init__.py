"""The family of scikit-learn's regressors."""
