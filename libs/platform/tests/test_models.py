"""The model client, against a scripted server in both dialects."""

import pytest

from firelane_platform.models import ProviderFailed, Question, Tool, Turn, lacking
from firelane_platform.models.client import Client
from firelane_platform.settings import Settings
from tests.harness.model_server import KEY, ModelServer, use


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(params=["openai", "anthropic"])
def client(request, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.anthropic_env["ANTHROPIC_BASE_URL"])
    return Client("scripted", server.env["FIRELANE_AI_BASE_URL"] if request.param == "openai" else None, KEY)


async def test_a_conversation_is_taken_up_again_from_plain_data(server, client):
    script = server.script(use("add", a=1) + use("add", a=2), "Three")
    tools = [Tool("add", "Adds.", {"type": "object", "properties": {"a": {"type": "integer"}}})]
    first = await client.ask(Question("1 + 2?", script.tag, tools=tools, max_tokens=50), 10)
    assert [call["name"] for call in first["tool_calls"]] == ["add", "add"]
    last = await client.ask(Question("1 + 2?", script.tag, [Turn(first, ["1", "3"])], tools), 10)
    assert (last["text"], last["usage"]) == ("Three", {"input_tokens": 100, "output_tokens": 10})
    assert script.requests[0].body["max_tokens"] == 50
    assert (script.requests[1].results, list(script.requests[1].tools)) == (["1", "3"], ["add"])


async def test_failures_say_whether_to_retry_and_never_hold_the_key(server, client):
    echo = {"error": {"type": "some_error", "message": f"Not with {KEY}"}}
    cases = [(429, {"retry-after": "7"}, True, 7), (529, {}, True, 0), (408, {}, True, 0)]
    cases += [(401, {}, False, 0), (400, {}, False, 0), (500, {"x-should-retry": "false"}, False, 0)]
    for status, headers, retryable, after in cases:
        script = server.script("Hello", errors=[(status, headers, echo)])
        with pytest.raises(ProviderFailed, match=rf"answered {status}: Not with \[secret\]$") as caught:
            await client.ask(Question(script.tag), 10)
        failure = caught.value
        assert (failure.retryable, failure.retry_after, failure.billed) == (retryable, after, False)
        assert len(script.requests) == 1
    slow = server.script("Late", hold_turn=0)
    with pytest.raises(ProviderFailed, match="did not answer within") as caught:
        await client.ask(Question(slow.tag), 0.1)
    slow.hold_turn = None
    assert caught.value.retryable and caught.value.billed


async def test_an_empty_account_is_not_retried_and_missing_usage_is_estimated(server):
    client = Client("scripted", server.env["FIRELANE_AI_BASE_URL"], KEY)
    empty = {"error": {"message": "No credit", "type": "insufficient_quota", "code": "insufficient_quota"}}
    script = server.script("Hello", errors=[(429, {}, empty)], tokens=None)
    with pytest.raises(ProviderFailed) as caught:
        await client.ask(Question(script.tag), 10)
    assert not caught.value.retryable
    usage = (await client.ask(Question(script.tag + " word" * 300), 10))["usage"]
    assert usage["estimated"] and usage["input_tokens"] >= 300 and usage["output_tokens"] > 0


def test_what_is_missing_is_named():
    assert "FIRELANE_AI_MODEL" in lacking(Settings(ai_model=None, ai_api_key="key"))
    assert "FIRELANE_AI_API_KEY" in lacking(Settings(ai_model="one", ai_api_key=None, ai_base_url=None))
    assert lacking(Settings(ai_model=None, ai_base_url="http://127.0.0.1:1/v1"), "named") is None
