import numpy as np
import pytest

from openmeta.errors import InputError
from openmeta.filtering import hardness_measures, instance_hardness
from openmeta.filtering.diversity import cluster_tree, clusters_at, output_difference, representatives
from openmeta.learners import OneR
from tests.filtering.toys import Reads, dataset_of
from tests.toy import toy_frame


def test_hardness_is_the_share_that_miss_and_unlabelled_rows_keep_their_numbers():
    data = dataset_of([[0, 0, 0], [0, 0, 0], [1, 2, 2], [0, 0, 2]], [0, -1, 1, 1], classes=3)
    frame = instance_hardness(data, [Reads(0), Reads(1), Reads(2)])
    assert frame.index.tolist() == [0, 2, 3]
    assert frame["label"].tolist() == ["a", "b", "b"]
    assert frame["hardness"].tolist() == [0, 2 / 3, 1]
    assert frame["instead"].fillna("").tolist() == ["", "c", "a"]
    assert frame["instead_share"].tolist() == [0, 2 / 3, 2 / 3]


def test_the_measures_of_a_stray_row_worked_out_by_hand():
    # 20 rows of a, then 10 of b far away; row 19 lies at the edge of the a's and is labelled b.
    values = np.concatenate([np.arange(19) ** 1.1, [9.9], 100 + np.arange(10) ** 1.1])
    frame = hardness_measures(dataset_of(values[:, None], [0] * 19 + [1] * 11, classes=3))
    stray, typical = frame.loc[19], frame.loc[25]
    assert (stray["kdn"], frame.loc[8, "kdn"], typical["kdn"]) == (1, 0.2, 0)
    assert (stray["dcp"], typical["dcp"]) == (1 / 20, 1)
    assert stray["td_pruned"] == typical["td_pruned"] == 1
    assert frame["ds"].max() == 1
    assert (frame["td_unpruned"] >= frame["td_pruned"]).all()
    assert stray["cld"] < 0 < typical["cld"]
    assert frame["cld"].to_numpy() == pytest.approx(2 * frame["cl"].to_numpy() - 1)
    assert (stray["mv"], stray["cb"]) == pytest.approx((1 - 11 / 19, 11 / 30 - 1 / 2))


def test_gaps_constant_columns_and_lone_classes_give_numbers():
    frame = hardness_measures(dataset_of([[np.nan, 1], [np.nan, 1], [2, 1]], [0, 0, 1]))
    assert np.isfinite(frame.to_numpy()).all()


def test_too_few_rows_or_bad_settings_are_refused():
    with pytest.raises(InputError, match="1 labelled rows"):
        hardness_measures(dataset_of([[0], [1]], [0, -1]))
    with pytest.raises(InputError, match="folds must be"):
        instance_hardness(dataset_of([[0], [1]], [0, 1]), [Reads()], folds=1)


def test_learners_cluster_by_how_often_they_differ():
    predicted = np.zeros((5, 10), dtype=int)
    predicted[1, :1] = predicted[2, :2] = 1
    predicted[3:] = 2
    predicted[4, 0] = 0
    differences = output_difference(predicted)
    assert differences[0].tolist() == [0, 0.1, 0.2, 1, 0.9]
    clusters = clusters_at(cluster_tree(differences), 0.18)
    assert clusters[0] == clusters[1] == clusters[2] != clusters[3] == clusters[4]
    assert sorted(representatives(differences, clusters, np.array([0.9, 0.5, 0.9, 0.6, 0.7]))) == [1, 4]
    assert len(set(clusters_at(cluster_tree(differences), 0.05))) == 5


def test_a_dataframe_needs_no_other_preparation():
    frame = toy_frame()[["class", "signal", "noise"]]
    assert instance_hardness(frame, [OneR()], target="class", folds=3)["hardness"].mean() < 0.3
    assert hardness_measures(frame, target="class").index.tolist() == list(range(60))


def test_a_column_that_is_named_like_one_of_ours_keeps_its_own_header(lab):
    table = toy_frame().rename(columns={"signal": "hardness", "colour": "row"})
    shown = lab.hardness(table, "class", members=["oner"], folds=2).table
    assert shown.columns.is_unique and {"hardness (data)", "row (data)"} < set(shown)
