"""The best model in a given time: a portfolio of setups, their ensemble, and its file."""
