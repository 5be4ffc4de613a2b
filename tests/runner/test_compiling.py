"""Compiling in parallel, with an empty folder for compiled code."""

import os
import subprocess
import sys

SCRIPT = """
from numba.core import event
from openmeta.learners import HNB, LDA, Stump, ZeroR
from openmeta.runner.compiling import compile_all
from openmeta.runner.warmup import uncompiled

learners = [HNB(), Stump(), ZeroR(), LDA()]  # A portable portfolio counts on the last two to compile nothing.
print([[type(each).__name__ for each in group] for group in uncompiled(learners)])
with event.install_recorder("numba:run_pass") as recorder:
    compile_all(learners, cores=2)
print(len(recorder.buffer), uncompiled(learners))
"""


def test_workers_compile_and_the_parent_only_loads(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["[['HNB'], ['Stump']]", "0 []"]
