import numpy as np
import pytest
from scipy.special import expit

from openmeta.data.encoding import as_table
from openmeta.errors import InputError
from openmeta.learners import MLP
from openmeta.learners._java_doubles import JavaDoubles
from tests.learners.battery import mixed_frame


def textbook_outputs(model, X, y, weights):
    """Dense back-propagation in double precision, from the same random draws."""
    inputs = np.column_stack([model.inputs_(as_table(X)), np.ones(len(y))])
    targets, random = y[:, None] == model.classes_, JavaDoubles(model.random_state)
    order = list(range(len(y)))
    random.shuffle(order)
    first, second = model._first_layers(model.hidden, random)
    first_step = second_step = 0
    for epoch in range(1, model.epochs + 1):
        for row in order:
            rate = model.learning_rate * weights[row] / (epoch if model.decay else 1)
            hidden = np.append(expit(inputs[row] @ first), 1)
            output = expit(hidden @ second)
            delta = (targets[row] - output) * output * (1 - output)
            blame = (second @ delta * hidden * (1 - hidden))[:-1]
            first_step = rate * np.outer(inputs[row], blame) + model.momentum * first_step
            second_step = rate * np.outer(hidden, delta) + model.momentum * second_step
            first, second = first + first_step, second + second_step
    return expit(expit(inputs @ first) @ second[:-1] + second[-1])


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (3, {"hidden": 4}),
        (3, {"hidden": 8, "momentum": 0, "decay": True}),
        (3, {"hidden": 70, "momentum": 0.9, "learning_rate": 0.05}),
        (3, {"hidden": 5, "momentum": 1, "learning_rate": 0.0002}),
        (11, {"hidden": 20, "binarise": False}),
    ],
)
def test_the_sparse_vector_kernel_is_plain_back_propagation(classes, settings):
    X, y = mixed_frame(rows=44)
    y = y if classes == 3 else np.arange(len(y)) % classes
    weights = np.resize([1, 0.5, 2], len(y))
    model = MLP(epochs=12, **settings).fit(X, y, sample_weight=weights)
    expected = textbook_outputs(model, X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), expected / expected.sum(axis=1, keepdims=True), atol=2e-4)


def test_passing_over_rows_that_fit_barely_changes_the_outputs():
    X = np.linspace(0, 1, 12)[:, None] ** 3
    y, weights = X[:, 0] > 0.3, np.full(12, 8)
    model = MLP(hidden=6, epochs=400).fit(X, y, sample_weight=weights)
    expected = textbook_outputs(model, X, y, weights)
    assert expected.min() < 1e-3
    np.testing.assert_allclose(model.predict_proba(X), expected / expected.sum(axis=1, keepdims=True), atol=2e-3)


def test_learns_the_weights_that_weka_prints():
    X = [[1, "p", "u"], [2, "q", "v"], [None, "r", "u"], [7, None, "v"], [4, "p", None]]
    model = MLP(hidden=2, epochs=200).fit(X, list("ababb"))
    # The first unit's weights for the number, the two-valued label, the three indicators and the bias.
    np.testing.assert_allclose(model.hidden_layer_[:, 0], [1.3799, 2.4297, 0.5097, 0.5631, -1.1131, 0.3101], atol=2e-4)
    np.testing.assert_allclose(model.output_layer_[:, 0], [-2.5321, -2.8302, 2.2297], atol=2e-4)


@pytest.mark.parametrize("count", [1, 2, 64, 200_000])  # The last meets draws that Java rejects.
def test_a_permutation_is_javas_shuffle(count):
    compiled, plain, items = JavaDoubles(3), JavaDoubles(3), list(range(count))
    plain.shuffle(items)
    assert compiled.permutation(count).tolist() == items
    assert compiled.next_int(1000) == plain.next_int(1000)


def test_doubles_are_those_of_java_and_continue_its_stream():
    random = JavaDoubles(0)
    assert [*random.next_doubles(2), *random.next_doubles(1)] == [
        0.730967787376657,
        0.24053641567148587,
        0.6374174253501083,
    ]


def test_learns_exclusive_or():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10, [0, 1, 1, 0] * 10
    assert MLP(hidden=4, epochs=1500).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("hidden", "units"), [("i", 8), ("o", 3), ("t", 11), ("a", 5), (2, 2)])
def test_hidden_units_count_an_input_per_label_but_one_for_two_labels(hidden, units):
    assert MLP(hidden=hidden, epochs=1).fit(*mixed_frame()).hidden_layer_.shape == (9, units)


def test_overflowing_weights_restart_or_raise():
    X, y = mixed_frame()
    weights = np.full(len(y), 1e26)
    with pytest.raises(InputError, match="overflowed"):
        MLP(epochs=3, learning_rate=1, momentum=1, restart=False).fit(X, y, sample_weight=weights)
    assert np.isfinite(MLP(epochs=3, learning_rate=1, momentum=1).fit(X, y, weights).predict_proba(X)).all()


def test_an_enormous_network_is_refused():
    with pytest.raises(InputError, match="set hidden to a smaller number"):
        MLP(hidden=10**9).fit(*mixed_frame())
