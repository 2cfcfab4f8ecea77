import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.tokens import MissingValue, RenderError, Scope, dig, paths


def scope(**webhook):
    data = {"webhook": webhook, "inputs": {"base": "https://example.com/v1/"}}
    return Scope(lambda path: dig(data, path))


def test_tokens_reach_data_and_are_rendered_once():
    values = scope(items=[{"för namn": "{{now}}"}], **{"a.b": True})
    assert values.text('{{ webhook.items.0.för namn }} {{webhook."a.b"}} {{"{{"}}') == "{{now}} true {{"
    assert values.html("<b>{{webhook.items.0}}</b>") == "<b>{&quot;för namn&quot;:&quot;{{now}}&quot;}</b>"


def test_a_lone_token_keeps_its_type_and_a_missing_one_is_noted_once():
    values = scope(n=5)
    assert values.value({"a": ["{{webhook.n}}", "{{webhook.x}}", "x{{webhook.x}}"]}) == {"a": [5, None, "x"]}
    assert values.notes == ["{{webhook.x}} is missing, so it was left empty."]


def test_secrets_and_required_values_must_exist():
    with pytest.raises(MissingValue, match="secret"):
        scope().text("{{secrets.key}}")
    with pytest.raises(MissingValue, match="a recipient"):
        scope(to="").required("{{webhook.to}}", "a recipient")


@pytest.mark.parametrize(
    "text", ["{{}}", "{{webhook.a", "{{webhook.a | upper}}", "{{webhok.a}}", "{{secrets}}"]
)
def test_malformed_tokens_are_refused(text):
    with pytest.raises(RenderError):
        list(paths({"a": [text]}))


def test_a_url_can_be_a_token_or_start_with_an_input():
    assert scope(v="https://example.com/?a=b").url("{{webhook.v}}") == "https://example.com/?a=b"
    assert scope(v="a/b").url("{{inputs.base}}/{{webhook.v}}") == "https://example.com/v1/a%2Fb"


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("https://example.com/a/{{webhook.v}}/b", ".."),
        ("https://example.com/a/.{{webhook.v}}", "."),
        ("https://example.com/a/{{webhook.v}}", ""),
        ("https://example.com/?a={{webhook.v}}", None),
        ("https://{{webhook.v}}.example.com/", "example.org/"),
        ("https://example.com{{webhook.v}}", ".example.org"),
        ("https://example.com:{{webhook.v}}/", "1@example.org"),
        ("{{webhook.v}}/a", "https://example.org"),
    ],
)
def test_a_value_cannot_redirect_a_url(template, value):
    with pytest.raises(RenderError, match=r"webhook\.v"):
        scope(v=value).url(template)


def test_rendered_size_is_bounded():
    with pytest.raises(RenderError, match="64 MB"):
        scope(v="x" * 2**20).text("{{webhook.v}}" * 65)


@settings(derandomize=True, deadline=None)
@given((st.text(min_size=1) | st.text('/?#&=%."\\\r\n{}', min_size=1)).filter(lambda v: v not in (".", "..")))
def test_a_value_never_leaves_its_place(value):
    values = scope(v=value)
    url = urlsplit(values.url("https://example.com/{{webhook.v}}/z?q={{webhook.v}}"))
    assert [unquote(part) for part in url.path.split("/")] == ["", value, "z"]
    assert parse_qs(url.query) == parse_qs(values.form_text("q={{webhook.v}}")) == {"q": [value]}
    assert min(values.header("{{webhook.v}}")) >= " "
    body = values.json_text('{"a":"\\"{{webhook.v}}","b":{{webhook.v}}}')
    assert json.loads(body) == {"a": '"' + value, "b": value}
