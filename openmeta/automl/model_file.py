"""A fitted model as a file whose loading runs no code from it: a zip of a JSON description and a skops archive."""

import io
import json
import zipfile
from copy import copy
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from skops import io as skops

from openmeta._version import __version__
from openmeta.automl.estimators import AutoClassifier
from openmeta.data.table import Attribute
from openmeta.errors import InputError
from openmeta.learners._base import Learner
from openmeta.learners.identity import versions_of

FORMAT = 1
_DESCRIPTION, _MODEL = "description.json", "model.skops"
_TABLES = ("setups_", "trace_", "importance_")
_OUR_PARTS = ("automl.", "data.", "filtering.", "fit_cache.", "learners.")
_SKLEARNS_TOOLS = {"tests", "externals", "conftest", "utils", "datasets"}
_LARGEST = 4 * 2**30  # bytes, unpacked


def save_model(model: AutoClassifier, path: str | Path) -> None:
    """Write a fitted `AutoClassifier` or `AutoRegressor`."""
    if not (isinstance(model, AutoClassifier) and model.__sklearn_is_fitted__()):
        raise InputError("only a fitted AutoClassifier or AutoRegressor can be saved")
    assert model.target_ is not None
    schemas: list[tuple[Attribute, ...]] = []
    bare = _with_numbered_schemas(model, schemas)
    tables = {
        name: json.loads(vars(bare).pop(name).to_json(orient="split", index=False, double_precision=15))
        for name in _TABLES
    }
    # A scorer is code, and a portfolio's path is of no use elsewhere.
    bare.measure, bare.portfolio = model.measure if isinstance(model.measure, str) else None, None
    description = {
        "format": FORMAT,
        "versions": {"openmeta": __version__} | versions_of(model.ensemble_),
        "target": model.target_.name,
        "classes": model.target_.labels,
        "recipe": model.recipe_,
        "split_by": model.split_by_,
        "columns": [[[each.name, each.labels] for each in schema] for schema in schemas],
        "tables": tables,
    }
    content = _packed(bare)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DESCRIPTION, json.dumps(description))
        archive.writestr(_MODEL, content)


def load_model(path: str | Path) -> AutoClassifier:
    """Read a model. A file that names anything but our learners' classes and scikit-learn's is refused."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            _check_size(archive, path)
            description = json.loads(archive.read(_DESCRIPTION))
            if description["format"] != FORMAT:
                raise InputError(f"{path} is a model in format {description['format']!r:.20}; upgrade openmeta")
            content = archive.read(_MODEL)
        _check_size(zipfile.ZipFile(io.BytesIO(content)), path)
        named = skops.get_untrusted_types(data=content)
        for name in _refused(content, named):
            raise InputError(f"{path} names {name:.100}, which is no part of a model, so it was not loaded")
        model = skops.loads(content, trusted=named)
        schemas = [
            tuple(Attribute(name, None if labels is None else tuple(labels)) for name, labels in schema)
            for schema in description["columns"]
        ]
        for learner in _learners(model):
            learner.attributes_ = schemas[learner.attributes_]
        vars(model).update({name: pd.DataFrame(**description["tables"][name]) for name in _TABLES})
        if not isinstance(model, AutoClassifier):
            raise TypeError(type(model))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except Exception:  # A damaged file fails in any way.
        raise InputError(f"{path} is damaged, or no model that `openmeta fit` wrote") from None
    return model


def check_storable(model: Learner) -> None:
    """Raise `InputError` if a model's file could not hold this fitted learner."""
    _packed(_with_numbered_schemas(model, []))


def _packed(bare: Learner) -> bytes:
    try:
        content = skops.dumps(bare)
    except Exception as error:  # skops refuses in several ways.
        raise InputError(f"a model's file cannot hold it: {' '.join(str(error).split()):.100}") from None
    for name in _refused(content, skops.get_untrusted_types(data=content)):
        raise InputError(f"a model's file cannot safely hold {name:.100}")
    return bytes(content)


def _refused(content: bytes, named: list[str]) -> list[str]:
    """Return the names that are not allowed, and those of classes that skops would call with the file's arguments."""
    called = set()

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("__loader__") == "ConstructorFromReduceNode":
            called.add(f"{node['__module__']}.{node['__class__']}")
        return node

    json.loads(zipfile.ZipFile(io.BytesIO(content)).read("schema.json"), object_hook=note)
    return [
        name for name in named if not _is_allowed(name) or (name in called and not name.startswith("sklearn._loss."))
    ]


def _check_size(archive: zipfile.ZipFile, path: str | Path) -> None:
    if sum(each.file_size for each in archive.infolist()) > _LARGEST:
        raise InputError(f"{path} would unpack to over {_LARGEST // 2**30} GiB")


def _is_allowed(name: str) -> bool:
    """Only classes are, whose objects skops fills in. It would hand out a function as it is."""
    module, _, class_name = name.rpartition(".")
    is_ours = name.startswith(tuple(f"openmeta.{each}" for each in _OUR_PARTS))
    is_sklearns = name.startswith("sklearn.") and not _SKLEARNS_TOOLS & set(module.split("."))
    found = getattr(import_module(module), class_name, None) if is_ours or is_sklearns else None
    return name in ("numpy.dtype", "sklearn.utils._bunch.Bunch") or (
        isinstance(found, type) and found.__module__ == module
    )


def _with_numbered_schemas(value: Any, schemas: list[tuple[Attribute, ...]]) -> Any:
    """Return a copy in which each learner's attributes are a place in `schemas`: skops would write each anew."""
    if isinstance(value, list):
        return [_with_numbered_schemas(each, schemas) for each in value]
    if isinstance(value, dict):
        return {key: _with_numbered_schemas(each, schemas) for key, each in value.items()}
    if not (isinstance(value, Learner) and value.__sklearn_is_fitted__()):
        return value
    if value.attributes_ not in schemas:
        schemas.append(value.attributes_)
    place, bare = schemas.index(value.attributes_), copy(value)
    bare.__dict__ = _with_numbered_schemas(vars(value), schemas) | {"attributes_": place}
    return bare


def _learners(value: Any) -> list[Any]:
    """Return the fitted learners in those same places."""
    if isinstance(value, list | dict):
        return [found for each in (value.values() if isinstance(value, dict) else value) for found in _learners(each)]
    return [value, *_learners(vars(value))] if isinstance(value, Learner) and value.__sklearn_is_fitted__() else []
