"""Compiling in parallel, with an empty folder for compiled code."""

import ctypes
import os
import subprocess
import sys

import pytest

from openmeta.learners import J48, ZeroR
from openmeta.runner.warmup import warm_up
from tests.learners.battery import mixed_frame

SCRIPT = """
import gc
from numba.core import event
from openmeta.learners import HNB, LDA, Stump, ZeroR
from openmeta.runner.compiling import compile_all
from openmeta.runner.warmup import uncompiled

learners = [HNB(), Stump(), ZeroR(), LDA()]  # A portable portfolio counts on the last two to compile nothing.
print([[type(each).__name__ for each in group] for group in uncompiled(learners)])
with event.install_recorder("numba:run_pass") as recorder:
    compile_all(learners, cores=2)
modules = {each.data["module"] for _, each in recorder.buffer}
compiled_here = [f"openmeta.learners.{name}" in modules for name in ("discretise", "stump")]
print(compiled_here, uncompiled(learners), gc.isenabled())
"""


def test_the_parent_compiles_one_learner_and_a_helper_the_other(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["[['HNB'], ['Stump']]", "[True, False] [] True"]


def test_the_later_stages_of_j48_prune_and_predict():
    """Warming up ignores a failure, so a broken stage would only make compiling slower."""
    X, y = mixed_frame(40)
    (stage,) = J48().later_stages()
    assert stage.fit(X, y).tree_.size == 1
    assert (stage.predict(X) == J48(min_leaf=40).fit(X, y).predict(X)).all()


def test_ctrl_c_in_a_callback_of_the_compiler_is_not_lost():
    def interrupt():
        raise KeyboardInterrupt

    class Interrupted(ZeroR):
        def _fit(self, *arguments):
            ctypes.CFUNCTYPE(None)(interrupt)()
            super()._fit(*arguments)

    with pytest.raises(KeyboardInterrupt):
        warm_up(Interrupted())
