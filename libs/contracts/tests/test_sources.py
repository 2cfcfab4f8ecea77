import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.definitions import Definitions
from firelane_contracts.problems import Invalid, parse
from firelane_contracts.sources import SourceError, read, write

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_typed(encoding):
    text = "---\r\non: no\r\n1: {at: 09:00, day: 2027-01-02, zip: 01234, n: [0.5, 1.10, 7]}\r\n"
    inner = {"at": "09:00", "day": "2027-01-02", "zip": "01234", "n": [0.5, Decimal("1.10"), 7]}
    assert read(text.encode(encoding), "f").data == {"on": "no", "1": inner}


def test_merge_keys_and_tab_indented_json():
    assert read(b"a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", "f").data["b"] == {"x": 1, "y": 2}
    assert read(json.dumps({"a": ["😀"]}, indent="\t").encode(), "f").data == {"a": ["😀"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "f:2: duplicate key"),
        ("a: 1\nb: {{now}}", "f:2: .*quoted"),
        ("a: {b: at {{now}}}", "f:1: .*quoted"),
        ("a:\n\tb: 1", "f:2: .*tab"),
        ("a: 1\n---\nb: 1", "f:2: a second"),
        ("a: &a [*a]", "f:1: .*no anchor"),
        ("[" * 10_000, "f:1: .*nested"),
        (BOMB, "aliases expand"),
        ("# nothing", "f:1: the file is empty"),
        ("a:\xa01\nb: 2", "f:1: a no-break space"),
    ],
    ids=range(10),
)
def test_errors_give_file_line_and_cause(text, message):
    with pytest.raises(SourceError, match=message):
        read(text.encode(), "f")


TEXTS = st.text() | st.text("01.e-:<~ #?\n\x85\u2028", max_size=4)
LEAVES = TEXTS | st.none() | st.booleans() | st.integers() | st.decimals(-9, 9, places=20)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(TEXTS, st.lists(LEAVES, max_size=4), max_size=4))
def test_what_is_written_reads_back(data):
    assert read(write(data).encode(), "f").data == data


def test_each_typo_is_one_problem_on_its_line():
    text = b"""automations:
      a:
        triger: {manual: {}}
        when: [{field: now, equal: 1}]
        steps:
          - wait: {untl: x}
          - for_each: {items: [], steps: [{http: {url: "https://example.com", jsn: 1}}]}
    """
    source = read(text, "f")
    with pytest.raises(Invalid) as caught:
        parse(Definitions, source.data)
    assert sorted((source.line(path), message) for path, message in caught.value.problems) == [
        (3, 'unknown key "triger"; did you mean "trigger"?'),
        (4, 'unknown key "equal"; did you mean "equals"?'),
        (6, 'unknown key "untl"; did you mean "until"?'),
        (7, 'unknown key "jsn"; did you mean "json"?'),
    ]
