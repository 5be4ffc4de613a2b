"""Thirteen small datasets that need no network: five that scikit-learn bundles, and eight that rules define."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset

# Variants of one problem, to be held out together.
BUILTIN_GROUPS = {"led7": "led", "led24": "led"}

_SAMPLED_ROWS = 1000
_BITS = ("0", "1")
# The lit segments of each digit: top, upper left, upper right, middle, lower left, lower right, bottom.
_DIGITS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"
_LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


def builtin_datasets() -> list[Dataset]:
    """The classification sets. Every call gives the same rows."""
    return [
        *_bundled(),
        _balance_scale(),
        _tic_tac_toe(),
        _monks("monks-1", lambda a: a[1] == a[2] or a[5] == 1),
        _monks("monks-2", lambda a: list(a.values()).count(1) == 2),
        _monks("monks-3", lambda a: (a[5] == 3 and a[4] == 1) or (a[5] != 4 and a[2] != 3)),
        _led(7),
        _led(24),
        _waveform(),
    ]


def builtin_regression_dataset() -> Dataset:
    """Efron, Hastie, Johnstone and Tibshirani's diabetes data (2004), in its own units."""
    from sklearn.datasets import load_diabetes

    bunch = load_diabetes(scaled=False)
    attributes = tuple(Attribute(str(name)) for name in bunch.feature_names)
    return Dataset("diabetes-progression", Table(bunch.data, attributes, Attribute("progression")), bunch.target)


def _dataset(name: str, attributes: Sequence[Attribute], X: ArrayLike, classes: Sequence[str], y: ArrayLike) -> Dataset:
    table = Table(np.asarray(X), tuple(attributes), Attribute("class", tuple(classes)))
    return Dataset(name, table, np.asarray(y, dtype=np.int32))


def _bundled() -> list[Dataset]:
    """Iris is Fisher's own, unlike UCI's in two rows; digits is the test part of UCI's optdigits."""
    from sklearn import datasets

    bunches = {
        "iris": datasets.load_iris(),
        "wine": datasets.load_wine(),
        "wdbc": datasets.load_breast_cancer(),
        "digits": datasets.load_digits(),
    }
    return [
        _dataset(
            name,
            [Attribute(feature.removesuffix(" (cm)").replace(" ", "_")) for feature in map(str, bunch.feature_names)],
            bunch.data,
            [str(label) for label in bunch.target_names],
            bunch.target,
        )
        for name, bunch in bunches.items()
    ]


def _balance_scale() -> Dataset:
    X = np.array(list(product(range(1, 6), repeat=4)))
    tilt = np.sign(X[:, 2] * X[:, 3] - X[:, 0] * X[:, 1])
    attributes = [Attribute(f"{side}-{part}") for side in ("left", "right") for part in ("weight", "distance")]
    return _dataset("balance-scale", attributes, X, ("L", "B", "R"), tilt + 1)


def _tic_tac_toe() -> Dataset:
    """Every board on which a game that x began can end. The class is whether x has won."""
    x_has_won = {}
    boards = {"b" * 9}
    for player in "xoxoxoxox":
        moved = {board[:at] + player + board[at + 1 :] for board in boards for at in range(9) if board[at] == "b"}
        won = {board for board in moved if any(board[a] == board[b] == board[c] == player for a, b, c in _LINES)}
        x_has_won.update(dict.fromkeys(won, player == "x"))
        boards = moved - won
    x_has_won.update(dict.fromkeys(boards, False))
    ends = sorted(x_has_won)
    squares = product(("top", "middle", "bottom"), ("left", "middle", "right"))
    attributes = [Attribute(f"{row}-{column}-square", tuple("box")) for row, column in squares]
    X = [["box".index(mark) for mark in board] for board in ends]
    return _dataset("tic-tac-toe", attributes, X, ("negative", "positive"), [x_has_won[board] for board in ends])


def _monks(name: str, rule: Callable[[dict[int, int]], bool]) -> Dataset:
    """All 432 robots, without noise. A rule sees attributes and values numbered from 1, as Thrun et al. state it."""
    values = [range(1, count + 1) for count in (3, 3, 2, 3, 4, 2)]
    robots = list(product(*values))
    attributes = [Attribute(f"attr{number}", tuple(map(str, each))) for number, each in enumerate(values, 1)]
    return _dataset(name, attributes, np.array(robots) - 1, _BITS, [rule(dict(enumerate(each, 1))) for each in robots])


def _led(lights: int) -> Dataset:
    """Breiman et al.'s display: each of seven segments is wrong one time in ten, and further lights are noise."""
    # Unlike Generator's, RandomState's streams are the same in every NumPy release.
    random = np.random.RandomState(lights)
    y = random.randint(10, size=_SAMPLED_ROWS)
    segments = np.array([[lit == "1" for lit in digit] for digit in _DIGITS.split()])[y]
    X = np.hstack([segments ^ (random.rand(len(y), 7) < 0.1), random.rand(len(y), lights - 7) < 0.5])
    attributes = [Attribute(f"light{number}", _BITS) for number in range(1, lights + 1)]
    return _dataset(f"led{lights}", attributes, X, tuple("0123456789"), y)


def _waveform() -> Dataset:
    """Breiman et al.'s waves: a random mixture of two of three triangles, at 21 points, plus unit normal noise."""
    random = np.random.RandomState(21)
    points = np.arange(1, 22)
    triangles = np.maximum(6 - np.abs(points - np.array([[7], [15], [11]])), 0)
    y = random.randint(3, size=_SAMPLED_ROWS)
    first, second = triangles[np.array([(0, 1), (0, 2), (1, 2)])[y].T]
    share = random.rand(len(y), 1)
    X = share * first + (1 - share) * second + random.standard_normal(first.shape)
    return _dataset("waveform", [Attribute(f"x{point}") for point in points], X.round(2), tuple("012"), y)
