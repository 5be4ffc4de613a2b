"""Qualities: the meta-features of a dataset."""
