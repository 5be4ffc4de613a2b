"""Giving an estimator of XGBoost, LightGBM or CatBoost its categoricals, and rows to stop early on."""

import re
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.table import Table
from openmeta.errors import unknown
from openmeta.learners.identity import estimators_in
from openmeta.learners.rounds import held_out_rows

LIBRARIES = ("xgboost", "lightgbm", "catboost")
_STOPPING = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change", "od_wait")


def booster_library(estimator: Any) -> str | None:
    """Return the library that the estimator's class, or a class that it extends, comes from."""
    packages = (cls.__module__.partition(".")[0] for cls in type(estimator).__mro__)
    return next((package for package in packages if package in LIBRARIES), None)


def made_clonable(estimator: Any) -> Any:
    """Return the estimator, or a copy with tuples for the lists of CatBoost's that `clone` refuses."""
    if not any(booster_library(part) == "catboost" for part in estimators_in(estimator)):
        return estimator
    estimator = deepcopy(estimator)
    for part in list(estimators_in(estimator)):
        if booster_library(part) == "catboost":
            part.set_params(**{name: tuple(each) for name, each in part.get_params().items() if isinstance(each, list)})
    return estimator


class BoosterInputs:
    """Sets a booster to read a table's nominal attributes as categoricals. Missing values stay missing."""

    def __init__(self, booster: Any, table: Table) -> None:
        self._library = booster_library(booster)
        names = [attribute.name for attribute in table.attributes]
        # XGBoost and LightGBM refuse many signs in a name.
        are_plain = self._library == "catboost" or all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in names)
        self._names = names if are_plain and len(set(names)) == len(names) else [f"x{i}" for i in range(len(names))]
        self._categorical = np.flatnonzero(table.cardinalities).tolist()
        if self._library == "xgboost":
            booster.set_params(enable_categorical=True)
        elif self._library == "catboost":
            given = booster.get_params()
            for name in (each for each in given.get("cat_features", ()) if each not in (*names, *range(len(names)))):
                raise unknown("column", str(name), names, "in cat_features")
            named = [names.index(each) if isinstance(each, str) else each for each in given.get("cat_features", ())]
            self._categorical = sorted({*self._categorical, *named})
            # Left alone, it writes logs into the current folder, and a line for each tree.
            settings = {"cat_features": tuple(self._categorical), "allow_writing_files": False}
            is_told = given.keys() & {"verbose", "silent", "logging_level", "verbose_eval"}
            booster.set_params(**({"verbose": False} if not is_told else {}) | settings)
        elif not booster.get_params().keys() & {"verbose", "verbosity"}:
            booster.set_params(verbose=-1)

    def frame(self, table: Table) -> pd.DataFrame:
        if not self._categorical:
            return pd.DataFrame(table.values, columns=self._names, copy=False)
        columns: dict[str, Any] = dict(zip(self._names, table.values.T, strict=True))
        for position in self._categorical:
            column, size = table.values[:, position], int(table.cardinalities[position])
            codes = np.nan_to_num(column, nan=-1).astype(np.int32)
            if self._library == "catboost":  # It takes no gap among categories, so that is one more.
                columns[self._names[position]] = codes if size else column.astype(str)
            else:
                columns[self._names[position]] = pd.Categorical.from_codes(codes, np.arange(size))
        return pd.DataFrame(columns, copy=False)

    def fit(self, booster: Any, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        """Fit the booster. One that is set to stop early learns from four fifths, split by the table's rule."""
        settings, arguments = booster.get_params(), dict[str, Any]()
        if any(settings.get(name) for name in _STOPPING):
            held = held_out_rows(table, y, settings.get("random_state", settings.get("random_seed")) or 0)
            rows = np.flatnonzero(~held)
            # With nothing to hold out, the training rows never show a reason to stop.
            watched = np.flatnonzero(held) if held.any() else rows
            arguments = self.validation(booster, table.take(watched), y[watched])
            table, y, weights = table.take(rows), y[rows], weights[rows]
        booster.fit(self.frame(table), y, sample_weight=None if (weights == 1).all() else weights, **arguments)

    def validation(self, booster: Any, table: Table, y: np.ndarray) -> dict[str, Any]:
        """Return the arguments that make its `fit` score these rows after each round."""
        frame = self.frame(table)
        if "eval_X" in booster.fit.__code__.co_varnames:  # LightGBM 4.7 deprecates `eval_set`.
            return {"eval_X": frame, "eval_y": y}
        return {"eval_set": [(frame, y)]} | ({"verbose": False} if self._library == "xgboost" else {})
