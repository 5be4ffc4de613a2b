"""Stored runs are keyed by a learner's `revision`, so its predictions may change only together with that.

After raising a revision, record the new predictions: python -m tests.learners.test_golden
"""

import json
from pathlib import Path

import numpy as np
import pytest

from openmeta.learners._catalogue import CATALOGUE, learner_class
from openmeta.learners.identity import installed_version
from tests.learners.battery import every_learner, mixed_frame, quick

GOLDEN = Path(__file__).with_name("golden.json")
TIE = 1e-3
ROWS_LOST_TO_ROUNDING = 1


def identity(name):
    learner = learner_class(name)
    library = {"library": installed_version(learner.library)} if hasattr(learner, "library") else {}
    return {"revision": learner.revision} | library


def predictions(name):
    """A digit per row, or a dot where the two likeliest classes are so close that rounding could decide."""
    model = quick(name).fit(*mixed_frame(rows=150, seed=7))
    probabilities = model.predict_proba(mixed_frame(rows=200, seed=8)[0])
    margins = np.ptp(np.sort(probabilities)[:, -2:], axis=1)
    return "".join(np.where(margins > TIE, probabilities.argmax(axis=1).astype(str), "."))


@every_learner
def test_predictions_change_only_with_the_revision(name):
    golden, now = json.loads(GOLDEN.read_text())[name], identity(name)
    if golden.get("library") != now.get("library"):
        pytest.skip("recorded with another release of the library, which is part of a setup's identity too")
    assert golden["revision"] == now["revision"], "record the new revision: python -m tests.learners.test_golden"
    changed = sum(old not in (new, ".") for old, new in zip(golden["classes"], predictions(name), strict=True))
    assert changed <= ROWS_LOST_TO_ROUNDING, f"{changed} predictions changed: raise the revision of {name}"


def refresh():
    """Entries of an unchanged revision stay, so that refreshing cannot hide a change. Delete the file to start anew."""
    old = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    new = {}
    for name in CATALOGUE:
        unchanged = identity(name).items() <= old.get(name, {}).items()
        new[name] = old[name] if unchanged else identity(name) | {"classes": predictions(name)}
    GOLDEN.write_text(json.dumps(new, indent=1) + "\n")


if __name__ == "__main__":
    refresh()
