import numpy as np
import pandas as pd
import pytest

from openmeta.data.encoding import as_table
from openmeta.errors import InputError
from openmeta.learners._numeric_inputs import NumericInputs

TABLE = as_table(
    pd.DataFrame(
        {
            "number": [2, 4, 12, None],
            "constant": 7,
            "label": pd.Categorical(["p", "r", "r", None], list("pqr")),
            "switch": ["on", "off", "on", None],
        }
    )
)


def encoded(scaling, weights=(1, 1, 1, 1), **options):
    return NumericInputs(TABLE, np.array(weights, dtype=float), scaling, **options)(TABLE)


def test_gaps_take_the_weighted_mean_and_the_commonest_label():
    np.testing.assert_allclose(encoded("none"), [[2, 1, 1, 0], [4, 0, 0, 1], [12, 1, 0, 1], [6, 1, 0, 1]])
    np.testing.assert_allclose(encoded("none", weights=(8, 1, 1, 1))[3], [3.2, 1, 1, 0])


def test_scalings():
    np.testing.assert_allclose(encoded("normalise")[:, 0], [0, 0.2, 1, 0.4])
    np.testing.assert_allclose(encoded("standardise").mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(encoded("standardise").std(axis=0, ddof=1), 1)
    np.testing.assert_allclose(encoded("centre", impute=False)[[1, 3]], [[-0.6, -1, -1, 1], [0, 0, 0, 0]])


def test_labels_as_positions():
    assert encoded("none", binarise=False)[:, 1].tolist() == [0, 2, 2, 2]


def test_an_identifier_on_many_rows_is_refused():
    table = as_table(np.arange(17_000)[:, None], nominal=[0])
    with pytest.raises(InputError, match="17,000 rows of 17,000 inputs"):
        NumericInputs(table, np.ones(len(table)), "none")
