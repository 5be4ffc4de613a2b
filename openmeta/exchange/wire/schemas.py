"""What OpenML's XML schemas demand of an upload: elements, their order and their text.

The hub refuses what breaks these rules, and the client checks them before it sends anything.
"""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from openmeta.exchange.wire.xml import Malformed

_DEEPEST = 64
_INSTANCE_ATTRIBUTES = "{http://www.w3.org/2001/XMLSchema-instance}"


class _Text(NamedTuple):
    pattern: str
    meaning: str


def _word(longest: int | str, also: str = "") -> _Text:
    characters = f"A-Za-z0-9_.{also}-"
    return _Text(f"[{characters}]{{1,{longest}}}", f"1 to {longest or 'any number'} of {characters}")


def _ascii(longest: int, shortest: int = 1) -> _Text:
    return _Text(f"[\\x00-\\x7f]{{{shortest},{longest}}}", f"{shortest} to {longest} ASCII characters")


def _one_of(*words: str) -> _Text:
    return _Text("|".join(words), " or ".join(words))


_INTEGER = _Text(r"\s*[+-]?[0-9]+\s*", "a whole number")
_DOUBLE = _Text(r"\s*([+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|-?INF|NaN)\s*", "a number")
_TIME = _Text(r"\s*\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?\s*", "a date and time")
_ANY = _Text(r"(?s).*", "text")
_IN_FLOWS, _IN_RUNS, _IN_DATA = ",():=", ",():", ",()"

# Each child in order, with `?` if it is optional, `*` for any number and `+` for at least one; `@` is an attribute.
_TYPES: dict[str, dict[str, _Text | str]] = {
    "flow": {
        "id? uploader?": _INTEGER,
        "name": _word(1024, _IN_FLOWS),
        "custom_name?": _ascii(128),
        "class_name?": _word(128, _IN_FLOWS),
        "version?": _INTEGER,
        "external_version?": _ascii(128),
        "description": _ascii(1024),
        "creator* contributor*": _word(128, _IN_FLOWS),
        "upload_date?": _TIME,
        "licence?": _word(64, _IN_FLOWS),
        "language?": _word(128, _IN_FLOWS),
        "full_description? installation_notes? dependencies?": _ascii(1024),
        "implements?": _word(128, _IN_FLOWS),
        "parameter*": "parameter",
        "component*": "component",
        "quality*": "quality",
        "tag*": _word(128),
        "source_url? binary_url?": _ANY,
        "source_format? binary_format? source_md5? binary_md5?": _word(128),
    },
    "quality": {"name value": _word(128)},
    "component": {"identifier": _word(128), "flow": "flow"},
    "parameter": {
        "name": _word(1024, _IN_FLOWS),
        "data_type?": _ascii(128),
        "default_value?": _ascii(2048, 0),
        "description? recommendedRange?": _ascii(1024),
    },
    "run": {
        "run_id? uploader?": _INTEGER,
        "uploader_name?": _ascii(128),
        "task_id?": _INTEGER,
        "task_type? task_evaluation_measure?": _ascii(128),
        "flow_id": _INTEGER,
        "flow_name?": _word(1024, _IN_RUNS),
        "setup_id?": _INTEGER,
        "setup_string?": _ascii(2048, 0),
        "error_message?": _ascii(128),
        "run_details?": _word(1024, _IN_RUNS),
        "parameter_setting*": "setting",
        "tag*": _word(128),
        "input_data? output_data?": "data",
    },
    "setting": {"name": _word(1024, _IN_RUNS), "value": _ascii(2048, 0), "component?": _INTEGER},
    "data": {"dataset*": "dataset", "file*": "file", "evaluation*": "evaluation"},
    "dataset": {"did": _INTEGER, "name": _word(128, _IN_RUNS), "url": _ANY},
    "file": {"did file_id": _INTEGER, "name": _word(128, _IN_RUNS), "url": _ANY},
    "evaluation": {
        "@repeat @fold @sample @interval_start @interval_end did?": _INTEGER,
        "name": _word(128),
        "flow_id?": _INTEGER,
        "flow? label?": _word(1024, _IN_RUNS),
        "value? stdev?": _DOUBLE,
        "array_data?": _ascii(128),
        "sample_size?": _INTEGER,
    },
    "data_set_description": {
        "id?": _INTEGER,
        "name": _word(128, _IN_DATA),
        "version?": _word(64),
        "description": _ascii(16384),
        "description_version?": _word(64),
        "format": _word(64, _IN_DATA),
        "creator* contributor* collection_date?": _ascii(128),
        "upload_date?": _TIME,
        "language?": _word(128, _IN_DATA),
        "licence?": _ascii(64),
        "url?": _ANY,
        "file_id?": _INTEGER,
        "default_target_attribute?": _word(1024, _IN_DATA),
        "row_id_attribute? ignore_attribute* version_label?": _word(128, _IN_DATA),
        "citation?": _ascii(1024),
        "tag*": _word(64),
        "visibility?": _one_of("circles", "public", "private"),
        "original_data_url? paper_url?": _ANY,
        "update_comment?": _ascii(128),
        "status?": _word(64),
        "processing_date? error? warning?": _ascii(1024),
        "md5_checksum?": _word(64),
    },
    "data_qualities": {"did? evaluation_engine_id?": _INTEGER, "quality*": "data_quality"},
    "data_quality": {
        "@interval_start @interval_end": _INTEGER,
        "name": _word(128),
        "feature_index?": _INTEGER,
        "value?": _DOUBLE,
    },
    "task_inputs": {"task_id? task_type_id": _INTEGER, "input+": "input", "tag*": _word("")},
    "input": {"@name": _word(""), "#": _ANY},
    "study": {
        "id?": _INTEGER,
        "alias?": _word(32),
        "main_entity_type": _one_of("run", "task"),
        "benchmark_suite?": _INTEGER,
        "name": _ascii(256),
        "description?": _ascii(4096),
        "status?": _one_of("in_preparation", "active", "deactivated"),
        "creation_date?": _TIME,
        "creator?": _INTEGER,
        "data?": "data_ids",
        **{f"{kind}s?": f"{kind}_ids" for kind in ("task", "flow", "setup", "run")},
    },
    **{f"{kind}_ids": {f"{kind}_id+": _INTEGER} for kind in ("data", "task", "flow", "setup", "run")},
}
_RULES = {
    kind: {name: rule for names, rule in children.items() for name in names.split()}
    for kind, children in _TYPES.items()
}


def validate(element: Element, root: str) -> None:
    """Raise `Malformed`, naming the first element that breaks a rule."""
    if element.tag != root:
        raise Malformed(f"expected the element {root} in OpenML's namespace, not {element.tag}")
    _check(element, root, 0)


def _check(element: Element, rule: _Text | str, depth: int) -> None:
    if depth > _DEEPEST:
        raise Malformed(f"elements are nested more than {_DEEPEST} deep")
    rules = _RULES[rule] if isinstance(rule, str) else {"#": rule}
    for name, value in element.items():
        if not name.startswith(_INSTANCE_ATTRIBUTES):
            _check_text(f"attribute {name} of {element.tag}", value, rules.get(f"@{name}"))
    children = list(element)
    if "#" in rules:
        _check_text(element.tag, element.text or "", rules["#"])
    elif any((each or "").strip() for each in (element.text, *(child.tail for child in children))):
        raise Malformed(f"{element.tag} has text between its elements")
    position = 0
    for entry, inner in rules.items():
        name, start = entry.rstrip("?*+"), position
        most = len(children) if entry[-1] in "*+" else min(start + 1, len(children))
        while position < most and children[position].tag == name:
            _check(children[position], inner, depth + 1)
            position += 1
        if position == start and entry[-1] not in "?*" and entry[0] not in "@#":
            raise Malformed(f"{element.tag} lacks the element {name}, or has it out of order")
    if position < len(children):
        raise Malformed(f"the element {children[position].tag} is not expected there in {element.tag}")


def _check_text(place: str, value: str, rule: _Text | str | None) -> None:
    if not isinstance(rule, _Text):
        raise Malformed(f"{place} is not allowed")
    if not re.fullmatch(rule.pattern, value):
        raise Malformed(f"{place} must be {rule.meaning}, not {value[:60]!r}")
