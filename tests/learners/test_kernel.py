from openmeta.learners._kernel import kernel, source_digest


def test_a_change_to_a_called_kernel_renames_its_callers(tmp_path, monkeypatch):
    def digest(folder, callee, plain):
        (tmp_path / folder).mkdir()
        monkeypatch.setattr("openmeta.learners._kernel.__file__", str(tmp_path / folder / "_kernel.py"))
        sources = {
            "caller": "from openmeta.learners.middle import f\nfrom openmeta.learners.plain import g\n@kernel\n",
            "middle": "from openmeta.learners.callee import h\n@kernel\n",
            "callee": f"@kernel\n{callee}",
            "plain": plain,
        }
        for name, source in sources.items():
            (tmp_path / folder / f"{name}.py").write_text(source)
        return source_digest(tmp_path / folder / "caller.py")

    assert digest("a", "old", "old") == digest("b", "old", "new") != digest("c", "new", "old")


def test_a_kernel_works_where_no_folder_can_keep_it(monkeypatch, caplog):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert kernel(lambda value: value + 1)(1) == 2
    assert "set NUMBA_CACHE_DIR" in caplog.text
