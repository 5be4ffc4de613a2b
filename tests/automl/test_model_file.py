import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from skops import io as skops

from openmeta import AutoClassifier, InputError, load_model, save_model
from openmeta.learners.rounds import Stopping
from tests.automl.tables import LINEAR, QUICK, mixed_table, portfolio_of


def saved(folder, setup):
    model = AutoClassifier(portfolio=portfolio_of(folder, [setup]), setups=1, budget=3600).fit(*mixed_table(3))
    save_model(model, folder / "model")
    return model, folder / "model"


def replace_part(path, name, change):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))


@pytest.mark.parametrize(
    "setup", [*QUICK, "encode(sklearn.neighbors.KNeighborsClassifier)", "lda", "gfilter(j48, members=[oner])"]
)
def test_each_kind_of_member_comes_back_the_same(setup, tmp_path):
    model, path = saved(tmp_path, setup)
    loaded, (X, _) = load_model(path), mixed_table(3, seed=1)
    assert model.setups_.set_index("setup")["weight"][setup] > 0
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert list(loaded.predict(X)) == list(model.predict(X)) and str(loaded) == str(model)


def test_the_file_says_what_it_holds(tmp_path):
    description = json.loads(zipfile.ZipFile(saved(tmp_path, QUICK[0])[1]).read("description.json"))
    assert description["classes"] == ["low", "mid", "top"]
    assert description["columns"][0][-1] == ["colour", ["01", "1", "NA", "red"]]
    assert {"openmeta", "lightgbm"} <= description["versions"].keys()


@pytest.mark.parametrize("named", [os.getcwd, json.JSONEncoder(), save_model])
def test_a_file_that_names_a_function_or_a_strange_class_is_refused(named, tmp_path):
    _, path = saved(tmp_path, LINEAR)
    replace_part(path, "model.skops", lambda _: skops.dumps(AutoClassifier(measure=named)))
    with pytest.raises(InputError, match=r"names \S+, which is no part of a model"):
        load_model(path)


def test_pickles_cut_files_and_later_formats_get_one_message(tmp_path):
    model, path = saved(tmp_path, LINEAR)
    for content in (pickle.dumps(model), path.read_bytes()[:2000], b""):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(InputError, match="damaged, or no model"):
            load_model(tmp_path / "other")
    replace_part(path, "description.json", lambda text: json.dumps(json.loads(text) | {"format": 2}))
    with pytest.raises(InputError, match="format 2; upgrade"):
        load_model(path)


def test_no_constructor_is_called_with_a_files_arguments(tmp_path, monkeypatch):
    _, path = saved(tmp_path, LINEAR)
    forged = Stopping(None, 7)
    monkeypatch.setattr(Stopping, "__reduce__", lambda _: (Stopping, (None, 7)), raising=False)
    replace_part(path, "model.skops", lambda _: skops.dumps(AutoClassifier(measure=forged)))
    with pytest.raises(InputError, match="Stopping, which is no part of a model"):
        load_model(path)


def test_what_could_not_be_loaded_is_not_saved_and_fit_drops_it(tmp_path, lab):
    setup, (X, y) = "sklearn.ensemble.HistGradientBoostingClassifier(max_iter=9)", mixed_table(3)
    with pytest.raises(InputError, match="cannot safely hold"):
        saved(tmp_path, setup)
    assert not (tmp_path / "model").exists()
    portfolio = portfolio_of(tmp_path, [setup, LINEAR])
    lab.fit(X.assign(y=y), "y", out=tmp_path / "model", portfolio=portfolio, setups=2, budget=3600)
    assert "cannot safely hold" in load_model(tmp_path / "model").setups_.set_index("setup")["dropped"][setup]
