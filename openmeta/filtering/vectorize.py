"""Dates and free text as numbers, by an encoding that is learned from the training rows alone."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from openmeta.data.table import Attribute, Table
from openmeta.learners._base import Learner, Properties, kinds_of
from openmeta.learners._options import SEED, Estimator, Integer, Option, whole
from openmeta.learners.prepared import as_learner

_CALENDAR = ("year", "month", "day", "day_of_week", "day_of_year", "hour", "minute")


class Vectorize(Learner):
    """Fits `estimator` to the attributes and to the dates and text that `add --keep` kept.

    A date becomes the days since 1970 and those of its calendar parts that vary in the training rows. A text becomes
    the leading singular directions of its tf-idf weights over pieces of three and four characters.

    Parameters
    ----------
    estimator : the classifier or regressor.
    dimensions : the most columns that one text becomes.
    random_state : the seed for finding those directions.
    """

    properties = Properties("preprocessing", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True),
        "dimensions": Integer(1, 10_000, sweep=whole(2, 200)),
        "random_state": SEED,
    }
    reads_unencoded = True
    slow_imports = ("sklearn.decomposition", "sklearn.feature_extraction.text")

    def __init__(self, estimator: Any, *, dimensions: int = 30, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.dimensions = dimensions
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        return kinds_of(self.estimator)

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.calendar_parts_: dict[Any, list[str]] = {}
        self.text_encoders_: dict[Any, Any] = {}
        for name, column in table.unencoded.frame().items() if table.unencoded else ():
            if column.dtype.kind == "M":
                self.calendar_parts_[name] = [part for part, each in _calendar(column).items() if each.nunique() > 1]
            elif encoder := self._text_encoder(column.fillna("")):
                self.text_encoders_[name] = encoder
        weighted = [] if (weights == 1).all() else [weights]
        self.estimator_ = as_learner(self.estimator).fit(self._encoded(table), y, *weighted)

    def _predict_output(self, table: Table) -> np.ndarray:
        return self.estimator_.predict_output(self._encoded(table))

    def _text_encoder(self, texts: pd.Series) -> Any:
        """Return None for texts that tell no rows apart."""
        from sklearn.decomposition import TruncatedSVD
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline

        if texts.str.strip().nunique() < 2:
            return None
        weighting = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), max_features=2**16, dtype=np.float32)
        weights = weighting.fit_transform(texts)
        if weights.shape[1] < 2:
            return None
        directions = TruncatedSVD(min(self.dimensions, *weights.shape), random_state=self.random_state)
        return make_pipeline(weighting, directions.fit(weights))

    def _encoded(self, table: Table) -> Table:
        if table.unencoded is None:
            return table
        frame = table.unencoded.frame()
        columns: dict[str, Any] = {}
        for name, parts in self.calendar_parts_.items():
            columns |= {f"{name} ({part})": each for part, each in _calendar(frame[name])[parts].items()}
        for name, encoder in self.text_encoders_.items():
            directions = encoder.transform(frame[name].fillna("")).T
            columns |= {f"{name} (text {number})": each for number, each in enumerate(directions, 1)}
        values = np.column_stack([table.values, *columns.values()])
        return Table(values, (*table.attributes, *map(Attribute, columns)), table.target, rule=table.rule)


def _calendar(dates: pd.Series) -> pd.DataFrame:
    parts = {part: getattr(dates.dt, part) for part in _CALENDAR}
    return pd.DataFrame({"days": (dates - pd.Timestamp(0)) / pd.Timedelta(days=1), **parts}, dtype=np.float64)
