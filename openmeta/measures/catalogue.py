"""The measures that a run can have, under our names and OpenML's."""

from dataclasses import dataclass

from openmeta.errors import unknown


@dataclass(frozen=True)
class Measure:
    """`name` is the SQL column; `openml_name` is None where the server has no such measure."""

    name: str
    openml_name: str | None
    higher_is_better: bool
    description: str


_ALL = (
    Measure("accuracy", "predictive_accuracy", True, "Share of predictions that are right."),
    Measure("kappa", "kappa", True, "Cohen's kappa: accuracy corrected for agreement by chance."),
    Measure("precision", "precision", True, "Precision per class, weighted by class size."),
    Measure("recall", "weighted_recall", True, "Recall per class, weighted by class size; it equals accuracy."),
    Measure("f_measure", "f_measure", True, "F1 per class, weighted by class size."),
    Measure("auc", "area_under_roc_curve", True, "ROC area of each class against the rest, weighted by class size."),
    Measure("unweighted_recall", "unweighted_recall", True, "Mean recall over all declared classes."),
    Measure("mean_absolute_error", "mean_absolute_error", False, "Probabilities against the 0/1 truth, per class."),
    Measure("root_mean_squared_error", "root_mean_squared_error", False, "The same, squared, averaged and rooted."),
    Measure(
        "mean_prior_absolute_error",
        "mean_prior_absolute_error",
        False,
        "Mean absolute error of guessing the whole dataset's class shares.",
    ),
    Measure(
        "root_mean_prior_squared_error",
        "root_mean_prior_squared_error",
        False,
        "Root mean squared error of guessing the whole dataset's class shares.",
    ),
    Measure("relative_absolute_error", "relative_absolute_error", False, "Mean absolute error over the prior's."),
    Measure(
        "root_relative_squared_error", "root_relative_squared_error", False, "Root squared error over the prior's."
    ),
    Measure("number_of_instances", "number_of_instances", True, "Predictions scored: labelled rows times repeats."),
    Measure("log_loss", None, False, "Mean of minus the natural logarithm of the true class's probability."),
    Measure("balanced_accuracy", None, True, "Mean recall over the classes that occur."),
    Measure("macro_precision", None, True, "Mean precision over the classes that occur or are predicted."),
    Measure("macro_recall", None, True, "Mean recall over the classes that occur or are predicted."),
    Measure("macro_f_measure", None, True, "Mean F1 over the classes that occur or are predicted."),
    Measure("kw_bias", None, False, "Kohavi and Wolpert's squared bias, with noise; needs a procedure such as 10x2."),
    Measure("kw_variance", None, False, "Kohavi and Wolpert's variance: the rest of the error rate."),
    Measure("webb_bias", None, False, "Webb's bias: errors that are a row's commonest prediction."),
    Measure("webb_variance", None, False, "Webb's variance: the other errors."),
    # OpenML's usercpu_time_millis is in other units, so it is no other name for this.
    Measure("cpu_seconds", None, False, "Processor time for fitting and predicting, summed over the folds."),
)

MEASURES: dict[str, Measure] = {measure.name: measure for measure in _ALL}

_SPELLINGS = {name: measure.name for measure in _ALL for name in (measure.name, measure.openml_name) if name}


def is_measure(text: str) -> bool:
    return _plain(text) in _SPELLINGS


def _plain(text: str) -> str:
    return text.strip().lower().replace("-", "_")


def measure_name(text: str) -> str:
    """Our name for a measure, given ours or OpenML's."""
    try:
        return _SPELLINGS[_plain(text)]
    except KeyError:
        raise unknown("measure", text, _SPELLINGS) from None
