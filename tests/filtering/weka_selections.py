"""The attributes that Weka's CfsSubsetEval picked on each whole dataset, and ours."""

from openmeta.filtering import CFS
from openmeta.learners import ZeroR
from tests.shared_files import read_rows, shared_dataset


def weka_selections():
    rows = read_rows("weka/models.csv")
    return {row["dataset"]: set(row["cfs_attributes"].split(";")) for row in rows if row["cfs_attributes"]}


def our_selection(name):
    dataset = shared_dataset(name)
    labelled = dataset.y >= 0
    return set(CFS(ZeroR()).fit(dataset.X.take(labelled), dataset.y[labelled]).selected_names_)
