import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta.errors import InputError
from openmeta.flows.expression import Call, parse, render

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(st.integers() | st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=8,
)


def test_nested_calls_with_every_kind_of_value():
    assert parse(" bagging( knn(k=5, w='a b'), p=-1.5e2, on=True, xs=[1, (2,)], d={0: none},) ") == Call(
        "bagging", (Call("knn", (), {"k": 5, "w": "a b"}),), {"p": -150.0, "on": True, "xs": [1, (2,)], "d": {0: None}}
    )


@given(values)
def test_any_value_is_read_back_as_written(value):
    call = Call("f", (), {"x": value})
    assert parse(render(call)) == call
    assert render(parse(render(call))) == render(call)


@settings(max_examples=400)
@given(st.text("j48k(),=[]{}:'\"\\ .-e1é", max_size=20))
def test_any_text_gives_a_call_or_our_error(text):
    try:
        assert isinstance(parse(text), Call)
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "expected the name of a flow at character 1"),
        ("knn(k=5", "expected ',' or '\\)' at character 8, found the end"),
        ("knn(k=)", "expected a value at character 7"),
        ("knn(k=1, k=2)", "each parameter once"),
        ("j48 oner", "expected the end at character 5"),
        ("__import__('os').system('true')", "expected the end"),
        ("knn(k=" + "9" * 5000 + ")", "expected a number"),
        ("bagging(" * 1000 + "j48" + ")" * 1000, "32 levels"),
        ("x" * 200_000, "100,000 characters"),
        ('knn(k="\\ud800")', "expected a number or a string at character 7"),
    ],
    ids=range(10),
)
def test_mistakes_name_their_place(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse(text)
