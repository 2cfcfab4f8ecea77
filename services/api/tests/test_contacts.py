"""Whom and what a definition would contact."""

import pytest

from firelane_api.operations.asking import contacts
from firelane_contracts.definitions.automation import Automation

HOOK = "https://hooks.example.com/services/ours"
MAIL = {"connection": "mail", "action": "send", "with": {"to": ["a@example.com"], "bcc": "{{inputs.boss}}"}}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"http": {"url": "https://known.example@other.example:8443/x"}}, [("host", "other.example:8443")]),
        ({"http": {"url": "{{webhook.url}}"}}, [("host", "{{webhook.url}}")]),
        ({"http": {"url": HOOK}}, [("host", "hooks.example.com"), ("recipient", HOOK)]),
        ({"log": "{{secrets.key}}"}, [("secret", "key")]),
        (
            {"for_each": {"items": [1], "steps": [{"connector": MAIL}]}},
            [("recipient", "a@example.com"), ("recipient", "b@example.com"), ("connection", "mail")],
        ),
        ({"wait": "1h"}, []),
    ],
)
def test_contacts_are_read_from_the_steps_and_the_inputs(step, expected):
    written = {"trigger": {"webhook": {}}, "inputs": {"boss": "b@example.com"}, "steps": [step]}
    found = contacts.of(Automation.model_validate(written), None)
    assert [(one["kind"], one["name"]) for one in found] == expected
