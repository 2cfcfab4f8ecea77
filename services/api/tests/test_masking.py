"""What is kept from a model, and what comes back."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_api.errors import Unacceptable
from firelane_api.operations.asking.masking import Mask

SIGNED = {"automation": {"trigger": {"webhook": {"secret": "its-name"}}, "inputs": {"pwd": "hunter22"}}}


def calling(**http):
    return {"automation": {"steps": [{"http": {"url": "https://api.example.com/v1", **http}}]}}


@pytest.mark.parametrize(
    ("definition", "hidden", "shown"),
    [
        (calling(url="https://ann:hunter22@api.example.com/v1"), "hunter22", "api.example.com/v1"),
        (calling(url="https://api.example.com/v1?page=2&token=hunter22"), "hunter22", "page=2"),
        (calling(url="https://hooks.example.com/catch/12/hunter/"), "hunter", "hooks.example.com"),
        (calling(url="https://chat.example.com/api/webhooks/12/hunter"), "hunter", "api/webhooks/"),
        (calling(url="https://api.example.com/bot12:AAHdqTcvCH1vGWJxfSeofSAs0K5P/send"), "AAHdq", "/send"),
        (calling(headers={"Authorization": "Bearer hunter22"}), "hunter22", "Bearer "),
        (calling(headers={"X-Shop": "hunter22:{{secrets.shop}}"}), "hunter22", "{{secrets.shop}}"),
        (calling(headers={"X-Shop": "hunter22", "Accept": "text/csv"}), "hunter22", "text/csv"),
        (calling(query={"api_key": "hunter22", "page": "last"}), "hunter22", "last"),
        (calling(json={"auth": {"user": ["hunter22"]}, "pin_token": 918273}), "918273", "pin_token"),
        (calling(json={"password": "abc"}), "abc", "password"),
        (calling(body='{"client_secret": "hunter 22", "scope": "read"}'), "hunter", "read"),
        (calling(body="<a><password>hunter22</password><id>seven</id></a>"), "hunter22", "seven"),
        (calling(body="written out: stored value"), "stored value", "written out"),
        ({"workflow": {"inputs": {"token": {"type": "text", "default": "hunter22"}}}}, "hunter22", "text"),
        (SIGNED, "hunter22", "its-name"),
    ],
)
def test_a_credential_in_a_definition_is_hidden_and_comes_back(definition, hidden, shown):
    mask = Mask(definition, ["stored value"])
    masked = mask.definition(definition)
    assert hidden not in json.dumps(masked) and shown in json.dumps(masked)
    assert mask.restored(masked) == definition


def test_what_a_run_echoes_is_hidden_for_good():
    mask = Mask(calling(headers={"X-Shop": "hunter 22"}), ["stored/value"])
    encoded = base64.b64encode(b"stored/value").decode()
    said = mask.data(
        {"error": f"No hunter%2022, stored%2Fvalue or {encoded}", "cookie": "abc", "status": 401}
    )
    assert said == {"error": "No [secret], [secret] or [secret]", "cookie": "[secret]", "status": 401}
    with pytest.raises(Unacceptable, match="stands for nothing"):
        mask.restored({"log": said["error"]})


PIECES = ["[hidden-1]", "[secret]", "hunter22", "Bearer ", "{{secrets.a}}", "token=", "https://hooks.a/", '"']
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)
KEYS = st.sampled_from(["headers", "password", "json", "note"])
VALUES = st.recursive(
    TEXTS | st.sampled_from([1234, "1234", 0, True, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(VALUES)
def test_a_definition_that_is_sent_back_unchanged_is_as_it_was(value):
    definition = calling(json=value)
    mask = Mask(definition, ["hunter22"])
    masked = mask.definition(definition)
    assert "hunter22" not in json.dumps(masked)
    assert mask.restored(masked) == definition
