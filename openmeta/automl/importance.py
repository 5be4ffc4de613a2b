"""How much worse the ensemble scores when one attribute is shuffled (Breiman 2001)."""

import time

import numpy as np
import pandas as pd

from openmeta.automl.blend import mixed, sharpened
from openmeta.automl.ensemble import Ensemble
from openmeta.automl.search import Search
from openmeta.automl.selection import Selection
from openmeta.data.table import Table
from openmeta.measures.scores import value_of

_FEWEST_ROWS, _MOST_ROWS = 50, 2000
_MOST_CELLS = 2_000_000
_MEMBERS = 3


def permutation_importance(search: Search, selection: Selection, ensemble: Ensemble, until: float) -> pd.DataFrame:
    """Return the loss of score per attribute, by the first fold's models of the heaviest members on its test rows.

    It uses as many rows as the time allows. Attributes for which no time is left are missing.
    """
    test, generator = search.layout.test(0), np.random.default_rng(search.layout.seed)
    members = [(pick, own[0]) for pick, own in zip(selection.picks, ensemble.models_, strict=True) if 0 in own]
    members, (attributes, target) = members[:_MEMBERS], (test.table.attributes, test.table.target)
    if not members or target is None:
        return pd.DataFrame(columns=["attribute", "importance"])
    row_seconds = sum(pick.candidate.row_seconds(pick.rounds) for pick, _ in members)
    affordable = 0.7 * (until - time.monotonic()) / row_seconds / (len(attributes) + 1)
    test = test.take(generator.permutation(len(test.y))[: int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))])

    def scores(copies: np.ndarray) -> list[float]:
        table = Table(copies.reshape(-1, len(attributes)), attributes, target)
        outputs = [sharpened(model.predict_output(table), pick.power) for pick, model in members]
        weights = [pick.weight for pick, _ in members]
        output = mixed(outputs, weights, selection.power, selection.balance, ensemble.class_counts_)
        return [value_of(search.selector.measure, test.y, each, target) for each in np.split(output, len(copies))]

    found: list[float] = []
    at_once = max(min(_MOST_CELLS // test.table.values.size, len(attributes) // 4), 1)
    while len(found) < len(attributes) and time.monotonic() < until:
        columns = range(len(found), min(len(found) + at_once, len(attributes)))
        copies = np.repeat(test.table.values[None], len(columns), axis=0)
        for copy, column in zip(copies, columns, strict=True):
            generator.shuffle(copy[:, column])
        found += scores(copies)
    losses = search.selector.measure.sign * (scores(test.table.values[None])[0] - np.array(found)) if found else []
    table = pd.DataFrame({"attribute": [each.name for each in attributes[: len(found)]], "importance": losses})
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
