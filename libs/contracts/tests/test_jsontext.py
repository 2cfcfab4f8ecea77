from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.jsontext import BadJson, dumps, is_plainly_valid, loads, printable


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text() | st.decimals(-9, 9, places=25),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=10,
    )
)
def test_any_value_survives_a_round_trip(value):
    assert loads(dumps(value)) == value


def test_awkward_payloads_are_carried_as_written():
    text = b'[12345678901234567890,1.10,0.0000001,1e3,"\\u0000\\ud800"]'
    assert dumps(loads(b"\xef\xbb\xbf" + text)) == text
    assert loads("0.1") == Decimal("0.1")
    assert len(loads("[" * 200 + "]" * 199 + ",[]]")) == 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"NaN", "not valid JSON"),
        (b"-Infinity", "not valid JSON"),
        (b"1e999999999", "digits"),
        (b"9" * 100_000, "digits"),
        (b"[" * 201 + b"]" * 201, "nested"),
        (b"[" * 10_000, "nested"),
        (b'"a\xff"', "byte 2"),
    ],
    ids=range(7),
)
def test_bad_json_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadJson, match=cause):
        loads(data)


def test_printable_text_is_escaped_and_cut():
    assert printable("a\0\ud800") == "a\\u0000\\ud800"
    assert printable("abcdef", 4) == "abc…"


@pytest.mark.parametrize(
    ("base", "value", "written"), [(str, "", b'""'), (int, 0, b"0"), (float, 1.5, b"1.5")]
)
def test_a_subclass_is_written_as_its_base(base, value, written):
    assert dumps(type("Own", (base,), {})(value)) == written


@pytest.mark.parametrize(
    "data", [b"[1,]", b'"\xff"', b"NaN", b"[" * 201 + b"]" * 201, b'"\\x"', b"{} {}", b"01"]
)
def test_the_cheap_look_passes_nothing_that_parsing_refuses(data):
    with pytest.raises(BadJson):
        loads(data)
    assert not is_plainly_valid(data)


@settings(max_examples=100)
@given(st.sampled_from([1, 20, 33, 200, 201]), st.lists(st.text('[]{}"\\\nå', max_size=5), min_size=1))
def test_brackets_and_quotes_in_strings_do_not_count_as_nesting(depth, texts):
    value = texts * 100
    for level in range(depth - 1):
        text = texts[level % len(texts)]
        value = {text: value} if level % 2 else [text, value, text]
    data = dumps(value)
    assert is_plainly_valid(data) == (depth <= 32)
    if depth <= 200:
        assert loads(data) == loads(data.decode()) == value
    else:
        with pytest.raises(BadJson, match="nested"):
            loads(data)
