"""The keys of a study file, and the types of their values."""

from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from openmeta.errors import InputError, unknown

_STRICT = ConfigDict(strict=True, extra="forbid")
_WANTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "dict_type": "a table",
    "list_type": "a list",
}


class CellsTable(TypedDict, total=False):
    tasks: list[str | int]
    suite: str | int
    where: str
    flows: list[str]
    procedure: str
    max_rows: int


class DesignTable(TypedDict, total=False):
    of: list[str]
    within: list[str]
    parameters: list[str]
    values: list[int | float | str | bool]
    count: int
    seed: int


class ExperimentTable(CellsTable, DesignTable, total=False):
    design: str


class PullTable(TypedDict, total=False):
    flows: list[str | int]
    tasks: list[int]
    runs: list[int]
    suite: str | int
    study: str | int
    predictions: bool


@with_config(ConfigDict(strict=True, extra="allow"))  # The other keys are the analysis's own options.
class AnalysisTable(TypedDict, total=False):
    name: str
    of: list[str]
    title: str
    comment: str
    table: bool
    lead: bool


class FindingTable(TypedDict, total=False):
    claim: str
    paper: str
    ours: str
    verdict: str
    why: str


class DifferenceTable(TypedDict):
    part: str
    paper: str
    ours: str


class ProfileTable(CellsTable, total=False):
    description: str
    answer: str
    note: str
    qualities: list[str]
    experiments: list[ExperimentTable]
    pull: list[PullTable]
    analyses: list[AnalysisTable]
    findings: list[FindingTable]
    differences: list[DifferenceTable]
    timeout: float
    memory: float
    reuse_pulled: bool
    saved_measures: list[str]


@with_config(_STRICT)
class StudyTable(ProfileTable, total=False):
    title: str
    profiles: dict[str, ProfileTable]
    default_profile: str


def check(content: dict[str, Any], table: Any) -> None:
    """Raise `InputError` for the first key that is unknown or has a value of the wrong type."""
    try:
        TypeAdapter(table).validate_python(content)
    except ValidationError as error:
        raise _explained(error.errors(), table) from None


def _explained(errors: list[Any], table: Any) -> InputError:
    first, places, steps = errors[0], [], list(errors[0]["loc"])
    key = steps.pop(0)
    while steps and (inner := _inner_table(table, key)) and len(steps) > 1:
        step = steps.pop(0)
        places.append(f"{key}[{step + 1}]: " if isinstance(step, int) else f"{key}.{step}: ")
        table, key = inner, steps.pop(0)
    if first["type"] == "extra_forbidden":
        return InputError(f"{''.join(places)}{unknown('key', key, table.__annotations__)}")
    if first["type"] == "missing":
        return InputError(f"{''.join(places)}it needs the key {key}")
    # A value that may have one of several types fails once for each.
    alike = [each for each in errors if each["loc"][:-1] == first["loc"][:-1] and each["input"] is first["input"]]
    wanted = " or ".join(dict.fromkeys(_WANTED.get(each["type"], each["msg"]) for each in alike))
    subject = f"each item of {key}" if steps and isinstance(steps[0], int) else key
    return InputError(f"{''.join(places)}{subject} must be {wanted}, not {first['input']!r:.60}")


def _inner_table(table: Any, key: str) -> Any:
    return next((each for each in get_args(get_type_hints(table).get(key)) if hasattr(each, "__total__")), None)
