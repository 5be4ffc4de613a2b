"""How much worse the ensemble scores when one attribute is shuffled (Breiman 2001)."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from openmeta.automl.blend import sharpened
from openmeta.automl.search import Search
from openmeta.automl.selection import Selection
from openmeta.data.table import Table
from openmeta.learners.rounds import staged_part

_FEWEST_ROWS, _MOST_ROWS = 50, 2000
_MOST_CELLS = 2_000_000
_MEMBERS = 3


def permutation_importance(search: Search, selection: Selection, until: float) -> pd.DataFrame:
    """Return the loss of score per attribute, by the first fold's models of the heaviest members on its test rows.

    It uses as many rows as the time allows. Attributes for which no time is left are missing.
    """
    test, generator = search.layout.test(0), np.random.default_rng(search.layout.seed)
    members = [(pick, pick.candidate.models[0]) for pick in selection.picks if 0 in pick.candidate.models]
    members, (attributes, target) = members[:_MEMBERS], (test.table.attributes, test.table.target)
    if not members or target is None:
        return pd.DataFrame(columns=["attribute", "importance"])
    for pick, model in members:
        if staged := staged_part(model):
            staged.use_rounds(min(pick.rounds, staged.rounds_))
    row_seconds = sum(pick.candidate.row_seconds(pick.rounds) for pick, _ in members)
    affordable = 0.7 * (until - time.monotonic()) / row_seconds / (len(attributes) + 1)
    test = test.take(generator.permutation(len(test.y))[: int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))])

    def scores(copies: np.ndarray) -> list[float]:
        table = Table(copies.reshape(-1, len(attributes)), attributes, target)
        outputs = [sharpened(model.predict_output(table), pick.power) for pick, model in members]
        output = search.selector.mean(replace(selection, picks=tuple(pick for pick, _ in members)), outputs)
        return [search.selector.value_for(test.y, each) for each in np.split(output, len(copies))]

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
