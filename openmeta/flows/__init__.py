"""Flow expressions to estimators and back, and the identity of a setup."""
