from decimal import Decimal

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.comparisons import OPERATORS
from firelane_contracts.conditions import Condition
from firelane_contracts.moments import instant, rfc3339
from firelane_contracts.problems import Invalid, parse
from firelane_contracts.tokens import MISSING, Scope, dig


def failure(actual, operator, operand, other=MISSING):
    condition = parse(Condition, [{"field": "webhook.v", operator: operand}])
    return condition.failure(Scope(lambda path: dig({"webhook": {"v": actual, "w": other}}, path)))


@pytest.mark.parametrize(
    ("actual", "operator", "operand", "holds"),
    [
        ("10", "greater_than", 9, True),
        (Decimal("0.1"), "equals", 0.1, True),
        (Decimal("1.0"), "in", [1], True),
        (True, "equals", 1, False),
        ("007", "equals", "7", False),
        ("2027-01-02T01:00+01:00", "equals", "2027-01-02", True),
        ("Sat, 02 Jan 2027 10:00:00 GMT", "at_least", "2027-01-02T10:00:00Z", True),
        (MISSING, "equals", None, True),
        (MISSING, "equals", "{{webhook.w}}", False),
        (MISSING, "less_than", 5, False),
        (0, "is_empty", True, False),
        (["ab"], "contains", "a", False),
        ("ab", "contains", "a", True),
    ],
)
def test_operators(actual, operator, operand, holds):
    assert (failure(actual, operator, operand) is None) is holds


def test_a_failure_names_the_test_and_the_value():
    assert failure("open", "equals", "paid") == 'webhook.v is "open", expected to equal "paid"'
    assert "ambiguous" in failure("01/02/2027", "less_than", "2028-01-01")


VALUES = st.none() | st.booleans() | st.integers() | st.text("019-:.eT Z") | st.lists(st.text(), max_size=2)


@settings(derandomize=True, deadline=None)
@given(VALUES, st.sampled_from(sorted(OPERATORS.keys() - {"is_empty"})), VALUES)
def test_conditions_never_raise(actual, operator, other):
    result = failure(actual, operator, "{{webhook.w}}", other)
    assert result is None or result.startswith("webhook.v is ")


def test_a_condition_dumps_as_written_and_fits_its_schema():
    written = {"any": [{"field": "{{webhook.a}}", "equals": None}, {"field": "now", "in": ["{{today}}"]}]}
    condition = parse(Condition, written)
    assert condition.model_dump(exclude_unset=True) == written
    assert list(condition.paths()) == [("webhook", "a"), ("now",), ("today",)]
    schema = jsonschema.Draft202012Validator(Condition.model_json_schema())
    assert schema.is_valid([written])
    assert not schema.is_valid({"field": "now"})


@pytest.mark.parametrize(
    "written",
    [{}, {"any": []}, {"field": "now"}, {"field": "secrets.a", "equals": 1}, {"field": "now", "in": 1}],
)
def test_malformed_conditions_are_refused(written):
    with pytest.raises(Invalid):
        parse(Condition, written)


def test_instants():
    assert rfc3339(instant(1_800_000_000_250)) == "2027-01-15T08:00:00.250Z"
    assert rfc3339(instant("2027-01-15 09:00 +0100")) == "2027-01-15T08:00:00Z"
    assert instant("Sat, 02 Jan 2027 10:00:00 CET") is None
