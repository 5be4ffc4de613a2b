"""Times, labels, footers and frames that look like something else."""

import numpy as np
import pandas as pd
import pytest

from openmeta.data.columns import column_kinds
from openmeta.data.readers import read_dataset
from openmeta.errors import InputError
from openmeta.filtering import Vectorize
from openmeta.learners import LDA


def saved(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    "times",
    [
        ["04.2020", "11.2020", "01.2024"],
        ["2023.1", "2023.9", "2023.10"],
        ["2023.25", "2023.5", "2024.0"],
        ["112023", "122023", "12024"],
        ["15122023", "1012024", "13022024"],
        ["201912", "202001", "202002"],
        ["15.03.65", "15.03.99", "15.03.04"],
        ["11/2023", "01/2024", "03/2024"],
        ["2023-Q4", "2024-Q1", "2024-Q3"],
        ["May 2023", "March 2024", "June 2024"],
        ["1/13/2024 11:00 AM", "1/13/2024 1:00 PM", "2/1/2024 9:00 AM"],
        ["0.5", "2.25", "10.125"],
    ],
)
def test_times_are_put_in_order(times, tmp_path):
    path = saved(tmp_path, when=times[::-1], x=[1, 2, 3], y=["a", "b", "a"])
    assert read_dataset(path, "y", time="when").X.rule.keys.tolist() == [2, 1, 0]


def test_a_year_that_could_be_the_day_is_refused(tmp_path):
    path = saved(tmp_path, when=["23/12/30", "23/12/31", "24/01/01"], x=[1, 2, 3], y=["a", "b", "a"])
    with pytest.raises(InputError, match="day and year could swap"):
        read_dataset(path, "y", time="when")


def test_a_single_row_is_read_in_the_format_of_the_training_rows():
    days = pd.date_range("2024-01-01", periods=60)
    X = pd.DataFrame({"day": days.strftime("%d/%m/%Y")})
    assert Vectorize(LDA()).fit(X, days.month).predict(X[1:2]).tolist() == [1]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["Marketing 10", "Decile 10", "Junior 12"], "nominal"),
        (["15-Mar", "1-Apr"], "date"),
        (["15. 3. 2024", "1. 4. 2024"], "date"),
        (["2024-03-15", "9999-12-31"], "date"),
        (["September 2024", "Okt 2024"], "date"),
    ],
)
def test_dates_are_told_from_labels(values, kind):
    assert column_kinds(pd.DataFrame({"column": values * 3})) == [kind]


def test_labels_stay_apart(tmp_path):
    days = [f"{day % 31 + 1:02}" for day in range(42)]
    path = saved(
        tmp_path, day=days, region=["EMEA", "LatAm", "APAC", "NA", "NA", "EMEA"] * 7, y=["1.1", "1.10", "1.2"] * 14
    )
    dataset = read_dataset(path, "y", kind="classification")
    assert dataset.classes == ("1.1", "1.10", "1.2")
    assert [len(each.labels) for each in dataset.X.attributes] == [31, 4]


@pytest.mark.parametrize(
    "sizes", [{0: 148, 1: 46, 2: 6}, dict(enumerate((11, 34, 47, 49, 30, 12, 17))), {100: 9, 250: 9, 900: 9}]
)
def test_what_may_be_counts_or_prices_needs_a_kind(sizes):
    y = np.repeat(list(sizes), list(sizes.values()))
    with pytest.raises(InputError, match="--kind"):
        read_dataset(pd.DataFrame({"x": y + 0.5, "y": y}), "y")


@pytest.mark.parametrize("footer", ["Total (n=4),7,4", "All,7,4", "Summe,7,4", "\n,7,6"])
def test_a_footer_is_no_row(footer, tmp_path):
    (path := tmp_path / "table.csv").write_text(f"colour,x,y\nred,1,1\nred,1.5,2\nblue,2,1\nblue,2.5,2\n{footer}\n")
    assert read_dataset(path, "y").y.tolist() == [0, 1, 0, 1]


def test_a_frame_means_what_the_file_that_it_writes_means(tmp_path):
    frame = pd.DataFrame({"id": [np.nan, *range(100, 139)], "charge": [" ", *(f"{n}.5" for n in range(39))]})
    frame["y"] = ["no"] * 20 + ["yes"] * 20
    from_frame, from_file = (read_dataset(each, "y") for each in (frame, saved(tmp_path, **frame)))
    assert from_frame.hash == from_file.hash and [each.name for each in from_frame.X.attributes] == ["charge"]
    model = LDA().fit(frame.drop(columns="y"), frame["y"])
    assert model.predict(frame.drop(columns="y").iloc[[1, 39]]).tolist() == ["no", "yes"]
