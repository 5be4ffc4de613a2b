import numpy as np
import pytest

from openmeta.data.builtin import BUILTIN_GROUPS, builtin_datasets
from openmeta.data.readers import read_dataset
from tests.shared_files import needs_shared, shared_dataset


@pytest.fixture(scope="module")
def suite():
    return {dataset.name: dataset for dataset in builtin_datasets()}


def row_set(dataset):
    return set(dataset.to_frame().itertuples(index=False, name=None))


def class_means(dataset):
    return np.array([dataset.X.values[dataset.y == label].mean(axis=0) for label in range(len(dataset.classes))])


def test_twelve_fixed_datasets(suite):
    assert len(suite) == 12
    assert set(BUILTIN_GROUPS) <= set(suite)
    for again in builtin_datasets():
        assert read_dataset(again.to_frame()).hash == suite[again.name].hash


@needs_shared
@pytest.mark.parametrize("name", ["balance-scale", "tic-tac-toe", "monks-1", "monks-2", "monks-3"])
def test_rules_give_ucis_rows(suite, name):
    real = shared_dataset(f"monks-problems-{name[-1]}_test" if name.startswith("monks") else name)
    assert len(suite[name]) == len(real)
    assert row_set(suite[name]) == row_set(real)


@needs_shared
def test_waves_have_ucis_shapes(suite):
    np.testing.assert_allclose(
        class_means(suite["waveform"]), class_means(shared_dataset("waveform-5000"))[:, :21], atol=0.35
    )


@pytest.mark.parametrize("name", ["led7", "led24"])
def test_led_shows_digits_with_a_tenth_of_noise(suite, name):
    dataset = suite[name]
    shapes = class_means(dataset)[:, :7].round()
    assert shapes.sum(axis=1).tolist() == [6, 2, 5, 5, 4, 5, 6, 3, 7, 6]
    assert (dataset.X.values[:, :7] != shapes[dataset.y]).mean() == pytest.approx(0.1, abs=0.015)
    assert dataset.X.shape == (1000, int(name[3:]))
