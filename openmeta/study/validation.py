"""Misspelt names in a study's analyses, found before anything runs.

Only the cache can tell these from others' flows or the user's own measures, so reading the file cannot. A name that is
unknown and resembles nothing may yet arrive with the data, and is left to the analysis.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import get_close_matches

from openmeta.analysis.catalogue import find_analysis
from openmeta.errors import InputError, unknown
from openmeta.flows.names import SHORT_NAMES
from openmeta.lookup.flows import setup_of
from openmeta.measures.catalogue import MEASURES, find_measure
from openmeta.qualities.on_request import groups_named_in
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store
from openmeta.study.file import Question, Study

_CLOSE = 0.8


def check_names(store: Store, study: Study) -> None:
    for number, question in enumerate(study.questions, 1):
        for kind, word, known in _doubtful(store, question):
            if word not in known and get_close_matches(word, known, n=1, cutoff=_CLOSE):
                raise InputError(f"{study.path}: analyses[{number}]: {unknown(kind, word, known)}")


def _doubtful(store: Store, question: Question) -> Iterator[tuple[str, str, Collection[str]]]:
    column, options = store.column, question.options
    given = dict(zip(find_analysis(question.name).arguments, question.arguments, strict=True))
    for measure in filter(None, [options.get("measure"), *options.get("measures", ())]):
        try:
            find_measure(measure)
        except InputError:
            yield (
                "measure",
                measure,
                {*MEASURES, *MEASURE_COLUMNS, *column("SELECT DISTINCT measure FROM other_results")},
            )
    for flow in filter(None, [*map(given.get, ("a", "b", "flow")), *options.get("flows", ())]):
        if flow.isidentifier() and _parameters(flow) is None:
            yield "flow", flow, {*SHORT_NAMES, *column("SELECT flow FROM learners UNION SELECT setup FROM learners")}
    if "name" in given and (own := _parameters(given.get("flow", ""))):
        names = {*own, *column("SELECT DISTINCT name FROM parameters")}
        yield "parameter", given["name"], names | {name.rpartition("__")[2] for name in names}
    trend = question.arguments if question.name == "trend" else ()
    for quality in filter(None, [*trend, options.get("by"), options.get("quality")]):
        if not groups_named_in(quality):
            yield "quality or property", quality, column("SELECT name FROM qualities UNION SELECT name FROM properties")


def _parameters(flow: str) -> Collection[str] | None:
    """None for a flow that is not ours."""
    with suppress(InputError):
        return setup_of(flow).parameters
    return None
