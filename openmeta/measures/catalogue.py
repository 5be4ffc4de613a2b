"""The measures that a run can have, under our names and OpenML's."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from openmeta.data.kinds import CLASSIFICATION, REGRESSION, TASK_KINDS
from openmeta.errors import InputError, unknown


@dataclass(frozen=True)
class Measure:
    """A score with its direction, the kinds of task that it suits and the predictions that it needs.

    `name` is its column in `results`, or its name in `other_results`. `openml_name` is None where the server has none.
    """

    name: str
    openml_name: str | None
    higher_is_better: bool
    description: str
    kinds: tuple[str, ...] = (CLASSIFICATION,)
    needs: Literal["predictions", "probabilities", "repeats", "nothing"] = "predictions"
    # Whether it has units or no upper bound, so that two values are compared by their ratio.
    is_relative: bool = False
    margins: tuple[float, float] = (4, 20)  # of a win and a large win: in hundredths, or in per cent if relative
    positive: str | None = None  # the class that is scored against the rest
    scorer: Any = field(default=None, compare=False)  # scikit-learn's, or its name, if that computes it

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def require(self, kind: str, task: str) -> None:
        """Raise `InputError` unless it suits this kind of task."""
        if kind not in self.kinds:
            raise InputError(
                f"{self.name} is a measure for {self.kinds[0]}, but {task} is {kind}; "
                f"choose one such as {DEFAULT_MEASURES[kind]}"
            )


def _error(name: str, openml_name: str | None, description: str, *kinds: str) -> Measure:
    return Measure(name, openml_name, False, description, kinds or TASK_KINDS, "probabilities", True, (5, 25))


_ALL = (
    Measure("accuracy", "predictive_accuracy", True, "Share of predictions that are right."),
    Measure("kappa", "kappa", True, "Cohen's kappa: accuracy corrected for agreement by chance."),
    Measure("precision", "precision", True, "Precision per class, weighted by class size."),
    Measure("recall", "weighted_recall", True, "Recall per class, weighted by class size; it equals accuracy."),
    Measure("f_measure", "f_measure", True, "F1 per class, weighted by class size."),
    Measure(
        "auc",
        "area_under_roc_curve",
        True,
        "ROC area of each class against the rest, weighted by class size.",
        needs="probabilities",
        margins=(2, 10),  # Its range above chance is half of accuracy's.
    ),
    Measure("unweighted_recall", "unweighted_recall", True, "Mean recall over all declared classes."),
    *(
        _error(name, name, description)
        for name, description in {
            "mean_absolute_error": "Predictions against the truth; for classes, probabilities against 0 and 1.",
            "root_mean_squared_error": "The same, squared, averaged and rooted.",
            "mean_prior_absolute_error": "Mean absolute error of guessing the whole dataset's mean or class shares.",
            "root_mean_prior_squared_error": "Root mean squared error of the same guess.",
            "relative_absolute_error": "Mean absolute error over the prior's.",
            "root_relative_squared_error": "Root squared error over the prior's.",
        }.items()
    ),
    Measure(
        "number_of_instances",
        "number_of_instances",
        True,
        "Predictions scored: labelled rows times repeats.",
        TASK_KINDS,
        "nothing",
    ),
    _error("log_loss", None, "Mean of minus the natural logarithm of the true class's probability.", CLASSIFICATION),
    _error(
        "brier_score", None, "Squared error of the probabilities, summed over classes; halved for two.", CLASSIFICATION
    ),
    Measure(
        "average_precision",
        None,
        True,
        "Area under the precision-recall curve of the rarer of two classes; for more, the mean over classes.",
        needs="probabilities",
    ),
    Measure("mcc", None, True, "Matthews' correlation between labels and predictions."),
    Measure("balanced_accuracy", None, True, "Mean recall over the classes that occur."),
    Measure("macro_precision", None, True, "Mean precision over the classes that occur or are predicted."),
    Measure("macro_recall", None, True, "Mean recall over the classes that occur or are predicted."),
    Measure("macro_f_measure", None, True, "Mean F1 over the classes that occur or are predicted."),
    *(
        Measure(name, None, False, description, needs="repeats")
        for name, description in {
            "kw_bias": "Kohavi and Wolpert's squared bias, with noise; needs a procedure such as 10x2.",
            "kw_variance": "Kohavi and Wolpert's variance: the rest of the error rate.",
            "webb_bias": "Webb's bias: errors that are a row's commonest prediction.",
            "webb_variance": "Webb's variance: the other errors.",
        }.items()
    ),
    replace(_error("rmse", None, "Root mean squared error, in the target's units.", REGRESSION), needs="predictions"),
    replace(_error("mae", None, "Mean absolute error, in the target's units.", REGRESSION), needs="predictions"),
    Measure("r2", None, True, "One less the squared error over the variance of the scored rows.", (REGRESSION,)),
    # OpenML's usercpu_time_millis is in other units, so it is no other name for this.
    Measure(
        "cpu_seconds",
        None,
        False,
        "Processor time for fitting and predicting, summed over the folds.",
        TASK_KINDS,
        "nothing",
        is_relative=True,
        margins=(50, 90),
    ),
)

MEASURES: dict[str, Measure] = {measure.name: measure for measure in _ALL}
DEFAULT_MEASURES = {CLASSIFICATION: "accuracy", REGRESSION: "rmse"}
# On a regression task, the server's names for two of ours.
REGRESSION_SYNONYMS = {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}

_SPELLINGS = {name: measure.name for measure in _ALL for name in (measure.name, measure.openml_name) if name}
_SPELLINGS |= {"brier": "brier_score", "matthews_correlation_coefficient": "mcc"}
# The scorer that gives each of ours for one class against the rest.
_OF_ONE_CLASS = {
    "precision": "precision",
    "recall": "recall",
    "f_measure": "f1",
    "auc": "roc_auc",
    "average_precision": "average_precision",
    "mcc": "matthews_corrcoef",
    "brier_score": "neg_brier_score",
    "log_loss": "neg_log_loss",
}
_REGRESSION_SCORER = re.compile(r"error|deviance|explained_variance|^r2$")


def is_measure(text: str) -> bool:
    return _plain(text) in _SPELLINGS


def measure_name(text: str) -> str:
    """Return our name for a built-in measure, given ours or OpenML's."""
    try:
        return _SPELLINGS[_plain(text)]
    except KeyError:
        raise unknown("measure", text, _SPELLINGS) from None


def find_measure(measure: Any, positive: Any = None) -> Measure:
    """Return the measure for one of our names, the name of one of scikit-learn's scorers, or a scorer.

    With `positive`, which a name may also carry as in `f_measure[yes]`, that class is scored against the rest.
    """
    if isinstance(measure, str) and (named := re.fullmatch(r"(\w+)\[(.*)\]", measure, re.DOTALL)):
        measure, positive = named[1], named[2] if positive is None else positive
    found = measure if isinstance(measure, Measure) else _by_name(measure) if isinstance(measure, str) else _of(measure)
    if positive is None or found.positive == str(positive):
        return found
    scorer = found.scorer or _OF_ONE_CLASS.get(found.name)
    if scorer is None or CLASSIFICATION not in found.kinds or found.positive is not None:
        raise InputError(f"{found.name} has no positive class; these have: {', '.join(_OF_ONE_CLASS)}")
    name = f"{found.name}[{positive}]"
    return replace(found, name=name, openml_name=None, kinds=(CLASSIFICATION,), positive=str(positive), scorer=scorer)


def _by_name(text: str) -> Measure:
    with suppress(InputError):
        return MEASURES[measure_name(text)]
    from sklearn.metrics import get_scorer_names

    if text not in get_scorer_names():
        raise unknown("measure", text, [*_SPELLINGS, *get_scorer_names()])
    kind = REGRESSION if _REGRESSION_SCORER.search(text) else CLASSIFICATION
    description = f"scikit-learn's scorer {text}."
    found = Measure(text, None, True, description, (kind,), "probabilities", scorer=text)
    return replace(found, is_relative=True, margins=(5, 25)) if text.startswith("neg_") else found


def _of(scorer: Any) -> Measure:
    """Its name has a digest of its code, so that values of an edited scorer are never taken for the new one's."""
    if not callable(scorer):
        raise InputError(f"a measure is a name or one of scikit-learn's scorers, not {scorer!r:.60}")
    from openmeta.learners.identity import digest_of

    made = re.match(r"make_scorer\((\w+)", repr(scorer))
    stem = re.sub(r"\W", "", made[1] if made else getattr(scorer, "__name__", "scorer"))
    return Measure(
        f"{stem}_{digest_of(scorer)[:8]}", None, True, "A scorer.", TASK_KINDS, "probabilities", scorer=scorer
    )


def _plain(text: str) -> str:
    return text.strip().lower().replace("-", "_")
