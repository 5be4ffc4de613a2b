import copy
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta.exchange.incoming import FlowReader, learner_of, typed
from openmeta.exchange.search import read_task_list
from openmeta.exchange.wire import flows, runs, tasks, traces, xml
from openmeta.exchange.wire.schemas import validate
from tests.servers import RECORDED, exchanges, xsd
from tests.shared_files import SHARED, needs_shared

KINDS = {"flow": "flow", "run": "run", "data_set_description": "data", "task_inputs": "task", "study": "study"}
READERS = {
    "flow": flows.read_flow,
    "setups": flows.read_setups,
    "setup_parameters": flows.read_settings,
    "run": runs.read_run,
    "runs": runs.read_run_list,
    "evaluations": runs.read_score_list,
    "trace": traces.read_trace,
    "task": tasks.read_task,
    "tasks": read_task_list,
    "data_set_description": tasks.read_dataset_description,
    "data_qualities": tasks.read_qualities,
    "study": tasks.read_study,
}
SENT = sorted(RECORDED.glob("*.sent-description.xml"))


def we_accept(document, root):
    try:
        validate(xml.parse(document), root)
    except xml.Malformed:
        return False
    return True


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufffe\uffff")))
def test_text_stays_text(text):
    element = xml.parse(xml.document("a", {"b": {"@c": text, "#": text}, "d": [text, "\x00"]}))
    assert (element[0].get("c"), element[0].text or "", element[1].text or "", element[2].text) == (
        text,
        text,
        text,
        "?",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_refused(encoding):
    document = "<!--" + " " * 50_000 + '--><!DOCTYPE a [<!ENTITY e "boom">]><a>&e;</a>'
    with pytest.raises(xml.Malformed):
        xml.parse(document.encode(encoding))


@given(st.binary(max_size=60))
def test_anything_else_is_malformed(body):
    with pytest.raises(xml.Malformed):
        xml.parse(b"<a" + body + b"<")


@needs_shared
def test_every_recorded_reply_of_a_kind_that_we_use_is_read():
    files = {RECORDED / call["reply"] for calls in exchanges().values() for call in calls}
    read = set()
    for file in sorted({*files, *(RECORDED.parent / "public").rglob("*.xml")}):
        if file.suffix == ".xml" and (reply := xml.parse(file.read_bytes())).tag in READERS:
            assert READERS[reply.tag](reply), file
            read.add(reply.tag)
    assert read == READERS.keys()


@needs_shared
def test_our_checks_and_the_schemas_agree_on_recorded_uploads():
    verdicts = []
    for file in SENT:
        root = xml.parse(document := file.read_bytes()).tag
        verdicts.append(we_accept(document, root))
        assert verdicts[-1] == xsd(KINDS[root])(document), file
    assert verdicts.count(False) >= 4 and verdicts.count(True) > 20


SCHEMAS = "".join(each.read_text() for each in (SHARED / "openml/xsd").glob("*.upload.xsd"))
NAMES = sorted(set(re.findall(r'element name="(\w+)"', SCHEMAS)))
TEXTS = [
    "",
    " ",
    "a b",
    "é",
    "a=b",
    "a:b",
    "a,b",
    "-1",
    " 7 ",
    "1.5",
    "1e3",
    "NaN",
    "run",
    "public",
    "2020-01-02T03:04:05",
]


@needs_shared
@settings(max_examples=300)
@given(st.data())
def test_our_checks_and_the_schemas_agree_on_damaged_uploads(data):
    document = data.draw(st.sampled_from([each for each in SENT if each.stat().st_size < 2000])).read_bytes()
    root, tree = xml.parse(document).tag, ElementTree.fromstring(document)
    parent = data.draw(st.sampled_from([each for each in tree.iter() if len(each)]))
    child = data.draw(st.sampled_from(list(parent)))
    change = data.draw(st.sampled_from(["text", "text", "length", "drop", "repeat", "move", "rename", "attribute"]))
    if change == "text":
        child.text = data.draw(st.sampled_from(TEXTS))
    elif change == "length" and not (child.text or "").isdigit():
        child.text = "x" * (
            data.draw(st.sampled_from([32, 64, 128, 256, 1024, 2048, 4096])) + data.draw(st.integers(0, 1))
        )
    elif change == "rename":
        child.tag = f"{{{xml.NAMESPACE}}}{data.draw(st.sampled_from(NAMES))}"
    elif change == "attribute":
        child.set(data.draw(st.sampled_from(["fold", "name", "other"])), data.draw(st.sampled_from(TEXTS)))
    else:
        if change != "repeat":
            parent.remove(child)
        if change != "drop":
            parent.insert(data.draw(st.integers(0, len(parent))), copy.deepcopy(child))
    damaged = ElementTree.tostring(tree)
    assert we_accept(damaged, root) == xsd(KINDS[root])(damaged)


@pytest.mark.parametrize(
    ("written", "value"),
    [("6", 6), ("6.0", 6.0), ("1.0E-12", 1e-12), ("FALSE", False), ("null", None), ('"gini"', "gini"), ('"6"', "6"),
     ('["0.25"]', 0.25), ("[1, 2]", "[1, 2]"), ("Mersenne-Twister", "Mersenne-Twister"), ("", ""),
     ("9" * 5000, "9" * 5000)],
    ids=lambda each: str(each)[:20],
)  # fmt: skip
def test_values_are_typed(written, value):
    assert (typed(written), type(typed(written))) == (value, type(value))


@needs_shared
def test_a_flows_defaults_tell_a_default_setup_but_not_scikit_learns():
    def setup(file, **values):
        flow = flows.read_flow(xml.parse((RECORDED / file).read_bytes()))
        return FlowReader(flow).setup([flows.Setting(flow.id, *pair) for pair in values.items()])

    plain, changed = setup("weka-j48.xml", C="0.25", M="2", U="false"), setup("weka-j48.xml", C="0.9", M="2", U="true")
    assert (plain.expression, plain.is_default, plain.learner) == ("weka.J48", True, "j48")
    assert (changed.expression, changed.is_default) == ("weka.J48(C=0.9, U=true)", False)
    assert setup("sklearn-tree-upload.flow.xml", ccp_alpha="0.0").is_default is None


def test_the_flows_of_one_algorithm_share_a_learner():
    assert {learner_of(name) for name in ("weka.J48", "weka.classifiers.trees.J48")} == {"j48"}
    assert (
        learner_of("weka.SMO_RBFKernel") == "smo" and learner_of("weka.NoSuch") == learner_of("mlr.classif.rpart") == ""
    )
