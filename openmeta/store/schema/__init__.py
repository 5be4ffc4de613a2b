"""The database's layout and its version."""

import re
import sqlite3
from collections.abc import Iterator
from importlib.resources import files

APPLICATION_ID = 0x6F6D6574

# The .sql files beside this one make a new database. Whoever changes them adds a script to `migrations`, named after
# the new format, that does the same to the tables of the format before. A change of views alone needs an empty one.
MIGRATIONS = tuple(files(__name__).joinpath(f"migrations/{number}.sql").read_text(encoding="utf-8") for number in (2,))

MEASURE_COLUMNS = (
    "accuracy",
    "cpu_seconds",
    "balanced_accuracy",
    "kappa",
    "auc",
    "log_loss",
    "precision",
    "recall",
    "f_measure",
    "macro_precision",
    "macro_recall",
    "macro_f_measure",
    "unweighted_recall",
    "mean_absolute_error",
    "root_mean_squared_error",
    "mean_prior_absolute_error",
    "root_mean_prior_squared_error",
    "relative_absolute_error",
    "root_relative_squared_error",
    "number_of_instances",
    "kw_bias",
    "kw_variance",
    "webb_bias",
    "webb_variance",
    "fit_seconds",
    "predict_seconds",
    "average_precision",
    "mcc",
    "brier_score",
    "rmse",
    "mae",
    "r2",
)


def version() -> int:
    return 1 + len(MIGRATIONS)


def statements() -> Iterator[str]:
    """What creates an empty database of this version."""
    scripts = sorted((file for file in files(__name__).iterdir() if file.name.endswith(".sql")), key=str)
    return split(
        "".join(file.read_text(encoding="utf-8") for file in scripts)
        .replace("{measure_columns}", ", ".join(f"{name} REAL" for name in MEASURE_COLUMNS))
        .replace("{measure_names}", ", ".join(f"run.{name}" for name in MEASURE_COLUMNS))
        .replace("{fold_measure_names}", ", ".join(f"fold.{name}" for name in MEASURE_COLUMNS))
    )


def views() -> dict[str, str]:
    """The statement that makes each."""
    return {found[1]: each for each in statements() if (found := re.search(r"^CREATE VIEW (\w+)", each, re.MULTILINE))}


def split(script: str) -> Iterator[str]:
    """One at a time, since `executescript` would commit the transaction that keeps two processes apart."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
