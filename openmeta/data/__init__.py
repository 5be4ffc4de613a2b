"""Datasets, tasks and splits, and the readers that make them."""
