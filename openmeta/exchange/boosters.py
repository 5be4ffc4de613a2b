"""Others' runs of XGBoost, LightGBM and CatBoost: what may be rebuilt, and which settings are worth showing."""

import math
import re
from importlib import import_module
from typing import Any

from openmeta.errors import InputError
from openmeta.flows.setup import Scalar

LIBRARIES = ("xgboost", "lightgbm", "catboost")
_PATH = re.compile(
    r"(xgboost)(?:\.sklearn)?\.(XGB(?:Classifier|Regressor))"
    r"|(lightgbm)(?:\.sklearn)?\.(LGBM(?:Classifier|Regressor))"
    r"|(catboost)(?:\.core)?\.(CatBoost(?:Classifier|Regressor))"
)
# Only what shapes the model. Their other parameters can name files, folders, devices and other machines.
_LEARNING_PARAMETERS = frozenset(
    [
        "alpha",
        "auto_class_weights",
        "bagging_fraction",
        "bagging_freq",
        "bagging_temperature",
        "base_score",
        "boost_from_average",
        "booster",
        "boosting_type",
        "bootstrap_type",
        "border_count",
        "cat_features",
        "cat_l2",
        "cat_smooth",
        "class_weight",
        "class_weights",
        "colsample_bylevel",
        "colsample_bynode",
        "colsample_bytree",
        "depth",
        "deterministic",
        "drop_rate",
        "early_stopping_rounds",
        "enable_categorical",
        "eta",
        "eval_metric",
        "extra_trees",
        "feature_fraction",
        "force_col_wise",
        "force_row_wise",
        "gamma",
        "grow_policy",
        "importance_type",
        "interaction_constraints",
        "is_unbalance",
        "iterations",
        "l2_leaf_reg",
        "lambda",
        "lambda_l1",
        "lambda_l2",
        "leaf_estimation_iterations",
        "leaf_estimation_method",
        "learning_rate",
        "loss_function",
        "max_bin",
        "max_cat_threshold",
        "max_cat_to_onehot",
        "max_ctr_complexity",
        "max_delta_step",
        "max_depth",
        "max_leaves",
        "min_child_samples",
        "min_child_weight",
        "min_data_in_leaf",
        "min_data_per_group",
        "min_split_gain",
        "missing",
        "model_size_reg",
        "monotone_constraints",
        "multi_strategy",
        "n_estimators",
        "n_jobs",
        "nan_mode",
        "num_leaves",
        "num_parallel_tree",
        "objective",
        "one_hot_max_size",
        "path_smooth",
        "random_seed",
        "random_state",
        "random_strength",
        "reg_alpha",
        "reg_lambda",
        "rsm",
        "sampling_method",
        "scale_pos_weight",
        "seed",
        "silent",
        "subsample",
        "subsample_for_bin",
        "subsample_freq",
        "thread_count",
        "tree_method",
        "validate_parameters",
        "verbose",
        "verbosity",
    ]
)
_SHARED_DEFAULTS: dict[str, tuple[Scalar, ...]] = {"n_estimators": (100,), "n_jobs": (-1, 1), "silent": (True, "warn")}
# The defaults that are not None.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "xgboost": _SHARED_DEFAULTS
    | {"objective": ("binary:logistic", "reg:squarederror"), "enable_categorical": (False,)},
    "lightgbm": _SHARED_DEFAULTS
    | {"boosting_type": ("gbdt",), "importance_type": ("split",), "learning_rate": (0.1,), "max_depth": (-1,)}
    | {"min_child_samples": (20,), "min_child_weight": (0.001,), "num_leaves": (31,), "subsample_for_bin": (200000,)}
    | dict.fromkeys(("colsample_bytree", "subsample"), (1.0,))
    | dict.fromkeys(("min_split_gain", "reg_alpha", "reg_lambda", "subsample_freq"), (0.0,)),
    "catboost": {},
}


def library_of(path: str) -> str | None:
    """Return the library if the dotted path is one of the six estimators that may be rebuilt."""
    return path.partition(".")[0] if _PATH.fullmatch(path) else None


def booster_class(path: str) -> type | None:
    library = library_of(path)
    return getattr(import_module(library), path.rpartition(".")[2]) if library else None


def names_only_boosters(expression: str) -> bool:
    """Return whether all that an expression takes from the three libraries are those estimators."""
    return all(map(library_of, re.findall(rf"(?<![\w.])(?:{'|'.join(LIBRARIES)})\.[\w.]+", expression)))


def is_at_default(library: str, name: str, value: Scalar) -> bool:
    is_unset = value is None or (isinstance(value, float) and math.isnan(value))
    return is_unset or value in _DEFAULTS[library].get(name, ())


def is_allowed(name: str) -> bool:
    return name in _LEARNING_PARAMETERS


def check_settings(part: Any) -> None:
    """Raise `InputError` if a booster, ours or a library's, has a setting that is not on the list."""
    if type(part).__module__.partition(".")[0] in LIBRARIES:
        given = part.get_params(deep=False)
    else:
        given = (part.params if getattr(part, "library", None) in LIBRARIES else None) or {}
    for name in sorted(name for name, value in given.items() if value is not None and not is_allowed(name)):
        raise InputError(f"cannot rebuild the flow: {name} is not on the list of safe settings for a booster")
