"""Tables small enough to work through on paper, and random ones, for the tests of trees and rules."""

import numpy as np
import pandas as pd

from openmeta.data.table import Attribute, Table


def weather():
    """The fourteen days of Quinlan's book."""
    outlooks = {"s": "sunny", "o": "overcast", "r": "rainy"}
    X = pd.DataFrame(
        {
            "outlook": pd.Categorical([outlooks[day] for day in "ssorrrossrsoor"], list(outlooks.values())),
            "temperature": [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
            "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
            "wind": pd.Categorical(["strong" if day == "t" else "weak" for day in "ftfffttfffttft"]),
        }
    )
    return X, ["yes" if day == "y" else "no" for day in "nnyyynynyyyyyn"]


def one_attribute(rows, labels=None):
    """From "1a 2b ?a": each word is a value of x, or ? for none, and then a class among a, b and c."""

    def encode(text):
        return np.nan if text == "?" else labels.index(text) if labels else float(text)

    words = rows.split()
    values = np.array([[encode(word[:-1])] for word in words])
    table = Table(values, (Attribute("x", labels and tuple(labels)),), Attribute("class", ("a", "b", "c")))
    return table, np.array(["abc".index(word[-1]) for word in words])


def noisy_table(seed, rows=120, missing=0.15, labels=4):
    """Two numeric and two nominal attributes, of which a noisy class depends on three."""
    random = np.random.default_rng(seed)
    values = np.column_stack(
        [random.normal(size=rows), random.integers(8, size=rows), random.integers(labels, size=(rows, 2))]
    )
    y = ((values[:, 0] > 0) + (values[:, 1] > 4) * 1 + values[:, 2] + (random.random(rows) < 0.2)).astype(int) % 3
    values[random.random(values.shape) < missing] = np.nan
    names = tuple(map(str, range(labels)))
    attributes = (Attribute("u"), Attribute("v"), Attribute("p", names), Attribute("q", names))
    return Table(values, attributes, Attribute("class", ("a", "b", "c"))), y
