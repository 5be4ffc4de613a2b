"""No command replaces or removes a file that the user wrote or edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from openmeta import Lab
from openmeta.errors import InputError
from openmeta.store.outputs import Outputs, locked
from openmeta.study.file import named_studies, read_study
from openmeta.study.report import check_report, report_outputs
from tests.toy import every_byte, toy_frame

OLD = Path(__file__).parents[1] / "caches/first-release"
STUDY = """
title = "A question"
tasks = ["a", "b"]
flows = ["zeror", "oner"]

[[analyses]]
name = "versus"
of = ["oner", "zeror"]
"""
# The words of a command, and a file that it writes.
COMMANDS = [
    (["export", "out/mine.csv"], "mine.csv"),
    (["export", "out/mine.parquet"], "mine.parquet"),
    (["export", "out", "--format", "csv"], "tasks.csv"),
    (["export", "out", "--format", "aslib"], "readme.txt"),
    (["analyze", "versus", "oner", "zeror", "--out", "out"], "versus.csv"),
    (["hardness", "a", "--member", "zeror", "--folds", "2", "--out", "out"], "hardness.svg"),
    (["study", "study.toml", "--jobs", "1", "--out", "out"], "report.md"),
    (["study", "study.toml", "--jobs", "1", "--out", "out"], "tables/01-versus.tex"),
]


@pytest.fixture
def here(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)
    for seed, name in enumerate("ab"):
        lab.run(lab.add(toy_frame(seed, rows=30), "class", name=name, procedure="2"), ["zeror", "oner"], jobs=1)
    return lab


@pytest.mark.parametrize(("words", "name"), COMMANDS, ids=[name for _, name in COMMANDS])
def test_a_file_of_the_users_stays_unless_forced(here, command, words, name):
    def outcome(*more):
        return command("--cache", here.cache, *words, *more)

    def assert_refused(why):
        before = every_byte("out")
        status, _, complaint = outcome()
        assert status == 1 and f"{path} {why}" in complaint and every_byte("out") == before

    path = Path("out", name)
    path.parent.mkdir(parents=True)
    path.write_text("my thesis")
    assert_refused("is not known as openmeta's own")
    assert outcome("--force").status == 0 and path.read_bytes() != b"my thesis"
    assert outcome().status == 0
    path.write_bytes(path.read_bytes().replace(b"e", b"E", 1))
    assert_refused("has changed since")


def test_a_study_refuses_before_it_runs(here):
    Path("report.md").write_text("mine")
    Path("study.toml").write_text(STUDY.replace('"zeror", "oner"', '"zeror", "oner", "oner(min_bucket=2)"'))
    with pytest.raises(InputError, match=r"report\.md is not known"):
        here.study("study.toml", jobs=1)
    assert len(here.study("study.toml", dry_run=True)) == 2


def test_a_report_needs_no_other_file_and_drops_only_its_own_untouched_ones(here, tmp_path):
    here.study("study.toml", out="first", pdf=True, jobs=1)
    out = shutil.copytree("first", tmp_path / "clone", copy_function=shutil.copyfile)
    assert not list(out.rglob(".*"))
    for page in out.glob("report.*"):
        page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))
    (out / "tables/01-versus.tex").write_text("edited")
    shutil.copy(out / "figures/01-versus.svg", out / "figures/01-copy.svg")
    Path("study.toml").write_text(STUDY.replace('name = "versus"\nof = ["oner", "zeror"]', 'name = "time"'))
    here.study("study.toml", out=out, jobs=1)
    left = {path.name for path in out.glob("*/*")}
    assert left == {"01-copy.svg", "01-versus.tex", "01-time.svg", "01-time.csv", "01-time.tex"}


def test_the_demo_keeps_a_cache_that_was_worked_in(command, tmp_path):
    with Lab(tmp_path / "out/demo-cache") as mine:
        mine.add(toy_frame(), "class", name="mine")
    before = every_byte(tmp_path / "out")
    status, _, complaint = command("demo", "--out", tmp_path / "out")
    assert status == 1 and "demo-cache" in complaint and every_byte(tmp_path / "out") == before


def test_a_failure_half_way_writes_nothing(tmp_path):
    Outputs(tmp_path / "out").write({"a": b"old", "b": b"old"})
    before = every_byte(tmp_path / "out")
    with pytest.raises(ZeroDivisionError):
        Outputs(tmp_path / "out").write({"a": b"new", "b": lambda _: 1 / 0})
    assert every_byte(tmp_path / "out") == before


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    def slowly(aside):
        (tmp_path / "a").write_text("mine")
        aside.write_text("ours")

    with pytest.raises(InputError, match="is not known"):
        Outputs(tmp_path).write({"a": slowly})
    assert (tmp_path / "a").read_text() == "mine"


def test_the_lock_of_a_killed_writer_is_taken_over(tmp_path):
    script = (
        "import os, sys, pathlib, openmeta.store.outputs as o\nwith o.locked(pathlib.Path(sys.argv[1])): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=True)
    assert os.listdir(tmp_path / "out")
    with locked(tmp_path / "out"):
        pass
    assert not os.listdir(tmp_path / "out")


@pytest.mark.parametrize("name", named_studies())
def test_a_committed_report_may_be_written_again_in_a_fresh_clone(name, tmp_path):
    study = read_study(name)
    clone = shutil.copytree(study.path.parent, tmp_path / "clone", copy_function=shutil.copyfile)
    check_report(study, clone)
    assert not {"README.md", "study.toml"} & report_outputs(clone, False).own().keys()


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["export", "out/results.csv"], "results.csv"),
        (["export", "out/csv", "--format", "csv"], "csv/tasks.csv"),
        (["export", "out/parquet"], "parquet/results.parquet"),
        (["export", "out/aslib", "--format", "aslib"], "aslib/cv.arff"),
        (["analyze", "versus", "oner", "zeror", "--out", "out/figure", "--pdf"], "figure/versus.csv"),
        (["study", "old/study/study.toml", "--out", "out/report", "--pdf", "--jobs", "1"], "report/report.md"),
    ],
)
def test_what_the_first_release_wrote_is_replaced_unless_it_was_edited(command, tmp_path, monkeypatch, words, name):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(OLD, "old")
    shutil.unpack_archive("old/outputs.tar.gz", "out")
    path = Path("out", name)
    content, time = path.read_bytes(), path.stat().st_mtime
    path.write_bytes(content[:-3] + b"!" + content[-3:])
    assert "--force" in command("--cache", "old/cache", *words).err
    path.write_bytes(content)
    os.utime(path, (time, time))
    assert command("--cache", "old/cache", *words).status == 0
