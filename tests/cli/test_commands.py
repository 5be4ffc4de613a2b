import csv
import io
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from openmeta import Lab
from tests.toy import contents, fits, toy_frame


@pytest.fixture
def cache(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    toy_frame().to_csv("toy.csv", index=False)
    assert command("add", "toy.csv", "--target", "class", "--procedure", "3").status == 0
    return os.environ["OPENMETA_CACHE"]


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from openmeta.cli.entry import execute; execute(['--help']); "
        "assert not {'numpy', 'pandas', 'requests', 'rich.console'} & set(sys.modules)"
    )
    assert "demo" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_results_go_to_standard_output_and_notes_to_standard_error(cache, command):
    status, out, err = command("run", "--task", "toy", "--flow", "zeror", "oner", "--flow", "j48", "--format", "csv")
    assert [(row["task"], row["flow"]) for row in csv.DictReader(io.StringIO(out))] == [
        ("toy", "j48"),
        ("toy", "oner"),
        ("toy", "zeror"),
    ]
    assert status == 0 and "running 3 cell(s)" in err
    assert command("run", "--task", "toy", "--flow", "j48").err == ""
    found = command("sql", "select accuracy from results where flow = 'zeror'", "--format", "json", "--cache", cache)
    assert json.loads(found.out) == [{"accuracy": 0.5}]


def test_analyze_takes_the_options_of_its_analysis(cache, command, tmp_path):
    command("run", "--task", "toy", "--flow", "j48", "zeror")
    status, out, _ = command("analyze", "versus", "j48", "zeror", "--task", "toy", "--show-sql", "--out", "figures")
    assert status == 0 and "SELECT" in out and "Runs: 1-2." in out
    assert (tmp_path / "figures" / "versus.svg").exists()
    assert len(json.loads(command("analyze", "versus", "j48", "zeror", "--measure=kappa", "--format", "json").out)) == 1
    assert len(json.loads(command("analyze", "ranking", "--flow", "j48", "zeror", "--format", "json").out)) == 2
    assert "--pick default|best|median" in command("analyze", "versus", "--help").out


def test_an_index_adds_a_suite_with_properties(cache, command, tmp_path):
    toy_frame(1).to_csv("second.csv", index=False)
    (tmp_path / "index.csv").write_text(
        "file,target,name,ignore_attributes,year\ntoy.csv,class,first,noise;colour,1988\nsecond.csv,class,,,\n"
    )
    assert command("add", "--index", "index.csv", "--suite", "mine").status == 0
    listed = json.loads(command("list", "tasks", "--suite", "mine", "--where", "year < 1990", "--format", "json").out)
    assert [(each["task"], each["attributes"]) for each in listed] == [("first", 2)]
    assert "second" in command("show", "suite", "mine").out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("list flows", "naive_bayes"),
        ("list runs", "zeror"),
        ("list analyses", "meta-tree"),
        ("list studies", "j48-vs-oner"),
        ("list measures", "predictive_accuracy"),
        ("show schema", "fold_results"),
        ("show schema results", "cpu_seconds"),
        ("show task toy", "NumberOfClasses"),
        ("show flow j48", "min_leaf"),
        ("show run 1", "balanced_accuracy"),
        ("show predictions 1", "confidence.c1"),
        ("show study j48-vs-oner", "meta-tree"),
    ],
)
def test_list_and_show(cache, command, arguments, expected):
    command("run", "--task", "toy", "--flow", "zeror")
    status, out, _ = command(*arguments.split())
    assert status == 0 and expected in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("add ragged.csv --target c", "line 3"),
        ("add cut.arff", "line 6"),
        ("add nowhere.csv", "nowhere.csv"),
        ("add toy.csv --target clas --name again", "did you mean 'class'"),
        ("add toy.csv --target class --kind regression --name again", "finite numbers"),
        ("add toy.csv --target class --procedure 5", "already means a task"),
        ("add --index bad-index.csv --suite s", "entry 2"),
        ("run --task toy --flow j48 j84", "did you mean 'j48'"),
        ("run --task toy --flow j48(min_laef=1)", "did you mean 'min_leaf'"),
        ("run --task tyo --flow j48", "did you mean 'toy'"),
        ("run --task toy --flow j48 --jobs 0", "jobs must be above zero"),
        ("run --task toy --flow j48 --where NumberOfClases>1", "did you mean 'NumberOfClasses'"),
        ("run --task toy", "no flow"),
        ("run --tsak toy", "--task"),
        ("pull task 59", "127.0.0.1:9"),
        ("publish", "OPENMETA_API_KEY"),
        ("analyze versus j48 oner", "openmeta run"),
        ("analyze versus j48 oner --mesure auc", "--mesure (Possible options: --measure"),
        ("study j48-vs-onr", "did you mean 'j48-vs-oner'"),
        ("show run 99", "no run 99"),
        ("sql nonsense", "syntax error"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(cache, command, tmp_path, arguments, cause):
    (tmp_path / "ragged.csv").write_text("a,b,c\n1,2,x\n1,2\n3,4,y\n5,6,x\n")
    (tmp_path / "cut.arff").write_text("@relation r\n@attribute a numeric\n@attribute c {x,y}\n@data\n1,x\n2")
    (tmp_path / "bad-index.csv").write_text("file,target,name\ntoy.csv,class,fine\ntoy.csv,clas,wrong\n")
    command("run", "--task", "toy", "--flow", "zeror")
    before = contents(cache)
    status, out, err = command(*arguments.split())
    assert status != 0 and out == ""
    assert err.startswith("error: ") and err.count("\n") == 1 and cause in err
    assert contents(cache) == before


def test_ctrl_c_keeps_what_had_finished(cache, tmp_path, ctrl_c):
    sleeper = f"tests.toy.Unruly(act=sleep, log='{tmp_path / 'log'}')"
    arguments = ["-m", "openmeta", "run", "--task", "toy", "--flow", "zeror", sleeper, "--jobs", "2"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        subprocess.Popen([sys.executable, *arguments], env=environment, stderr=subprocess.PIPE, text=True) as process,
        Lab(cache) as lab,
    ):
        deadline = time.monotonic() + 120
        while not (fits(tmp_path / "log") and len(lab.sql("SELECT * FROM results"))) and time.monotonic() < deadline:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        # Standard error closes only when the workers have gone too.
        err = process.communicate(timeout=30)[1]
        assert process.returncode == 130 and "interrupted" in err and "Traceback" not in err
        assert lab.sql("SELECT flow, status FROM results").values.tolist() == [["zeror", "ok"]]


def test_list_takes_several_tasks_and_analyze_takes_the_short_help(cache, command):
    command("add", "toy.csv", "--name", "again", "--procedure", "2")
    assert len(json.loads(command("list", "tasks", "--task", "toy", "again", "--format", "json").out)) == 2
    assert "--pick" in command("analyze", "versus", "-h").out
