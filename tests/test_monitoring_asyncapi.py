"""The AsyncAPI document, against its committed copy and against what is really written."""

import json
from pathlib import Path

from firelane_contracts import asyncapi, topics
from firelane_platform import oauth
from firelane_platform.bus import DEAD_LETTERS, Record, Rejected
from firelane_platform.bus.dead_letters import dead_letter
from tests.harness.client import ok

COMMITTED = json.loads((Path(__file__).parents[1] / "docs/asyncapi.json").read_text())


def test_the_committed_document_is_the_generated_one():
    assert asyncapi.document() == COMMITTED, "Run scripts/asyncapi"


def test_the_api_serves_it(firelane):
    assert ok(firelane.api.get("/asyncapi.json")) == asyncapi.document()


def test_every_topic_is_a_channel():
    assert COMMITTED["channels"].keys() == {*topics.COMPACTED_BY_NAME, DEAD_LETTERS}


def test_a_dead_letter_has_the_documented_headers():
    record = Record(topics.FIRES, 0, 7, 1798880400.25, None, b"{")
    headers = dead_letter(Rejected(record, "Not JSON"), "runner", foreign=False).headers
    written = {name: value.decode() for name, value in headers}
    assert asyncapi.DeadLetterHeaders.model_validate(written).model_dump(by_alias=True) == written


def test_oauth_tokens_are_written_as_documented():
    assert oauth._Kept(sealed="x").model_dump() == asyncapi.OAuthTokens(sealed="x").model_dump()
