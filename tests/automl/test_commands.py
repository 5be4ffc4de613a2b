import io

import numpy as np
import pandas as pd
import pytest

from openmeta import InputError
from openmeta.automl.portfolio import read_portfolio
from openmeta.automl.workers import Workers
from openmeta.flows.resolve import resolve
from tests.automl.tables import LINEAR, QUICK, mixed_table, portfolio_of


@pytest.fixture
def files(tmp_path):
    X, y = mixed_table(2)
    X.assign(outcome=y).to_csv(tmp_path / "train.csv", index=False)
    X.iloc[:20, ::-1].to_csv(tmp_path / "new.csv", index=False)
    return tmp_path


def test_fit_explains_its_model_and_predict_uses_it(command, files, lab):
    portfolio, model = portfolio_of(files, ["lda"]), files / "my.model"
    done = command("fit", files / "train.csv", "--target", "outcome", "--out", model, "--portfolio", portfolio)
    assert done.status == 0 and "Expect log_loss 0." in done.out and "Recipe: ensemble(lda" in done.out
    assert (files / "default-cache/reports/fit.svg").exists()
    table = pd.read_csv(io.StringIO(command("predict", model, files / "new.csv", "--proba").out))
    assert list(table) == ["prediction", "probability_low", "probability_mid"]
    pd.testing.assert_frame_equal(table, lab.predict(model, mixed_table(2)[0].head(20), proba=True), check_dtype=False)
    assert (table["prediction"] == mixed_table(2)[1][:20]).mean() > 0.7


def test_labels_that_look_like_numbers_stay_labels_in_a_file_that_has_no_others(files, lab):
    X, y = mixed_table(0)
    model = lab.fit(X.assign(y=y), "y", portfolio=portfolio_of(files, [LINEAR]), setups=1).model
    (rows := X[X["colour"].isin(["01", "1"])]).to_csv(files / "codes.csv", index=False)
    np.testing.assert_allclose(lab.predict(model, files / "codes.csv")["prediction"], model.predict(rows), rtol=1e-6)
    with pytest.raises(InputError, match="no probabilities"):
        lab.predict(model, rows, proba=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit train.csv --target outcome --out new.csv", "--force"),
        ("fit train.csv --target outcome --out m --measure rmse", "rmse is a measure for regression"),
        ("fit train.csv --target outcome --out m --measure cpu_seconds", "nothing can be chosen by it"),
        ("fit train.csv --target outcome --out m --budget 0", "budget"),
        ("fit train.csv --target outcom --out m", "did you mean 'outcome'"),
        ("fit train.csv --target outcome --out m --portfolio new.csv", "is no portfolio"),
        ("predict train.csv new.csv", "no model"),
        ("portfolio", "no setup has stored predictions"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(line, cause, command, files, monkeypatch):
    monkeypatch.chdir(files)
    before = {each: each.read_bytes() for each in files.iterdir()}
    done = command(*line.split())
    assert done.status == 1 and done.err.count("\n") == 1 and cause in done.err
    assert {each: each.read_bytes() for each in files.iterdir() if each.is_file()} == before


def test_auto_is_a_flow_like_any_other_but_not_reproducible(lab):
    X, y = mixed_table(2)
    runs = lab.run([lab.add(X.assign(y=y), "y", name="mixed", procedure="2")], ["auto(setups=1)", "zeror"], jobs=1)
    runs = runs.set_index("flow")
    assert runs["is_reproducible"].to_dict() == {"auto": 0, "zeror": 1}
    assert runs["accuracy"]["auto"] > runs["accuracy"]["zeror"] + 0.15


def test_a_labs_own_runs_lead_its_portfolio(lab, files):
    names = []
    for seed in range(3):
        X, y = mixed_table(2, seed=seed)
        names.append(lab.add(X.assign(y=y), "y", name=f"mixed{seed}", procedure="2"))
    own = "lda(shrinkage=0.01)"  # Not a shipped setup, so the order shows that the two lists take turns.
    lab.run(names, ["zeror", "sklearn.dummy.DummyClassifier", own, QUICK[0]], jobs=1)
    alone = lab.portfolio(out=files / "alone.json", alone=True)
    assert alone["setup"].iloc[0] == own and {*alone["setup"]} <= {own, QUICK[0]}
    joined = lab.portfolio().groupby("tables")["setup"].agg(list)
    shipped = read_portfolio().orders
    assert joined["small classification"][:2] == [own, shipped["small classification"][0]]
    assert {*joined["small classification"]} == {*alone["setup"], *shipped["small classification"]}
    assert joined["large regression"] == shipped["large regression"]
    assert list(lab.fit(files / "train.csv", "outcome", setups=1).model.trace_["setup"]) == ["zeror", own]


def test_every_shipped_setup_suits_its_kind_and_is_spelled_as_it_is_stored():
    for kind, costs in read_portfolio().costs.items():
        for setup in costs:
            flow = resolve(setup, ["sklearn"])
            assert kind in flow.kinds and flow.setup.expression == setup


@pytest.fixture
def linear(tmp_path):
    return {"portfolio": portfolio_of(tmp_path, [LINEAR]), "setups": 1, "budget": 3600}


def test_the_printed_recipe_makes_the_same_model_by_group(command, files, lab, linear):
    X, y = mixed_table(0)
    X.assign(y=y, who=np.arange(200) // 5).to_csv(file := files / "grouped.csv", index=False)
    model = lab.fit(file, "y", group="who", **linear).model
    done = command("fit", file, "--target", "y", "--group", "who", "--out", files / "m", "--recipe", model.recipe_)
    assert done.status == 0 and "The recipe was fitted" in done.out
    np.testing.assert_array_equal(lab.predict(files / "m", X)["prediction"], model.predict(X))


@pytest.mark.parametrize("labels", [[3, 10], [False, True], ["01", "1"]])
def test_a_frames_classes_come_back_as_it_holds_them(labels, files, lab, linear):
    X, y = mixed_table(2)
    y = np.array(labels)[(y == "low").astype(int)]
    assert lab.fit(X.assign(y=y), "y", out=files / "m", **linear).model.score(X, y) > 0.8
    assert (lab.predict(files / "m", X)["prediction"] == y).mean() > 0.8


def test_every_row_of_a_file_gets_a_prediction_and_codes_keep_their_meaning(files, lab, linear, caplog):
    table = pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 40), "x": np.arange(120.0) % 7})
    model = lab.fit(table.assign(y=["a", "b", "c"] * 40), "y", **linear).model
    (files / "codes.csv").write_text("code,x\n,\n3.0,1\n,\n\n2.0,2\n4.0,3\n,\n")
    predicted = lab.predict(model, files / "codes.csv")["prediction"]
    assert len(predicted) == 5 and predicted.iloc[[1, 3]].tolist() == ["c", "b"]
    assert "'code' has 1 label that training lacked, such as '4', so it counts as missing in 1 row" in caplog.text
    assert "'x' is empty in 2 rows, as it never was in training; its median, 3, stands in" in caplog.text
    (files / "codes.csv").write_text("id,code,x\n007,1,1\n008,2,unknown\n")
    with pytest.raises(InputError, match="'x' should be numeric, but data row 2 has 'unknown'"):
        lab.predict(model, files / "codes.csv")
    (files / "codes.csv").write_text("id,code,x\n007,1,1\n")
    assert lab.predict(model, files / "codes.csv", copy="id").values.tolist() == [["007", "a"]]
    with pytest.raises(InputError, match="unknown column 'ID'; did you mean 'id'"):
        lab.predict(model, files / "codes.csv", copy=["ID"])


def test_ctrl_c_before_a_model_is_ready_leaves_the_earlier_file(files, lab, linear, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    lab.fit(files / "train.csv", "outcome", out=files / "m", **linear)
    before = (files / "m").read_bytes()
    monkeypatch.setattr(Workers, "start", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lab.fit(files / "train.csv", "outcome", out=files / "m", **linear)
    assert (files / "m").read_bytes() == before


def test_a_measure_that_is_undefined_is_called_so(lab):
    X, y = mixed_table(3)
    assert "f_measure is undefined here" in lab.fit(X.assign(y=y), "y", measure="f_measure", budget=1e-6).summary
