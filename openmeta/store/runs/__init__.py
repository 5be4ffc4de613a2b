"""Runs: `query` says which ones are meant, and `write` is the one way in."""

from openmeta.store.runs.query import COUNTED, LOCAL, RunQuery
from openmeta.store.runs.write import FoldKey, Measures, Run, Runs

__all__ = ["COUNTED", "LOCAL", "FoldKey", "Measures", "Run", "RunQuery", "Runs"]
