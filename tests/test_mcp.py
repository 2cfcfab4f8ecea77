"""The MCP server, through the library's own client."""

import asyncio
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jsonschema
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from firelane_api.assistants.calling import MOST_BYTES
from firelane_api.assistants.tools import IN_A_BROWSER
from tests.agent_rig import add_table
from tests.api_calls import MANUAL, fresh, get, problem
from tests.harness.client import ok
from tests.harness.people import Person


@contextlib.asynccontextmanager
async def assistant(person, **options):
    headers = {"authorization": f"Bearer {person.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{person.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def played(scenario):
    """In a thread, since the fixtures drive event loops of their own."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, scenario()).result()


async def answer(client, tool, /, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result.content
    return result.content[0].text


async def status(client, tool, /, **arguments):
    return json.loads(await answer(client, tool, fails=True, **arguments))["status"]


def test_an_assistant_has_the_operations_of_the_api_with_the_rights_of_its_token(firelane):
    viewer, member, name = Person(firelane, "viewer"), Person(firelane), fresh()
    shared, hook = firelane.add(**MANUAL), member.add([{"log": "{{webhook.word}}"}])
    table, _ = add_table(member, {"name": "text"})
    file = {"automations": {name: MANUAL}}
    paths = get(firelane, "/openapi.json")["paths"]
    guarded = {one["operationId"] for path in paths.values() for one in path.values() if "security" in one}

    async def scenario():
        async with assistant(member) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert guarded > IN_A_BROWSER and tools.keys() == guarded - IN_A_BROWSER | {"get_schema"}
            for tool in tools.values():
                jsonschema.Draft202012Validator.check_schema(tool.input_schema)
                assert "#/components" not in json.dumps(tool.input_schema)
            hints = {
                key: (t.annotations.read_only_hint, t.annotations.destructive_hint)
                for key, t in tools.items()
            }
            assert hints["list_runs"] == hints["preview_schedule"] == (True, False)
            assert hints["apply"] == hints["trash_automation"] == hints["repair"] == (False, True)
            assert hints["create_record"] == (False, False)

            assert "'dryrun' is not among" in await answer(
                client, "apply", fails=True, body=file, dryrun=True
            )
            assert json.loads(await answer(client, "apply", body=file, dry_run=True))["dry_run"]
            assert await status(client, "get_automation", name=name) == 404
            await answer(client, "apply", body=file, activate=True)
            assert "not a name" in await answer(client, "get_automation", fails=True, name=f"{name}/versions")
            assert "required" in await answer(client, "get_automation", fails=True)
            assert "no tool" in await answer(client, "clear_secret", fails=True, name=hook)
            assert await status(client, "patch_settings", body={"run_now_per_minute": 5}) == 403
            sent = json.loads(await answer(client, "send", name=hook, body='{"word": "hej"}'))
            assert member.wait_run(sent["run_id"], "succeeded")["steps"][0]["log"] == ["hej"]

            rows = "name\n" + "".join(f"{number}{'å' * 2000}\n" for number in range(30))
            await answer(client, "import_records", name=table, body=rows)
            for tool in ("list_records", "export_records"):
                text = await answer(client, tool, name=table)
                assert len(text.encode()) < MOST_BYTES + 100 and "Cut at" in text[-100:]
            assert len(json.loads(await answer(client, "list_records", name=table, limit=2))["items"]) == 2

        async with assistant(viewer, mode="legacy") as client:
            assert json.loads(await answer(client, "get_me"))["role"] == "viewer"
            assert json.loads(await answer(client, "get_automation", name=shared))["status"] == "active"
            assert await status(client, "get_automation", name=name) == 404
            assert await status(client, "pause_automation", name=shared) == 403
            assert await status(client, "apply", body={"automations": {fresh(): MANUAL}}) == 403

        async with assistant(firelane) as client:
            await answer(client, "pause_automation", name=name)
            assert not json.loads(await answer(client, "get_me"))["in_person"]
            assert await status(client, "investigate", name=name) == 403

    played(scenario)
    made = member.automation(name)
    assert (made["status"], made["owner"]) == ("paused", member.name)


def test_only_a_token_gets_in_and_no_request_needs_an_earlier_one(firelane):
    member, url = Person(firelane), f"{firelane.url}/mcp"
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_me"}}
    accept = {"accept": "application/json, text/event-stream"}
    answered = member.api.post(url, json=call, headers=accept)
    assert member.name in ok(answered)["result"]["content"][0]["text"]
    assert "mcp-session-id" not in answered.headers

    anonymous = firelane.http.post(url, json=call, headers=accept)
    assert problem(anonymous, 401) and anonymous.headers["www-authenticate"] == "Bearer"
    problem(member.session.api.post(url, json=call, headers=accept), 401)
    problem(member.api.post(url, json=call, headers=accept | {"origin": "https://other.example"}), 403)
    ok(member.session.api.delete("/tokens/tests"))
    problem(member.api.post(url, json=call, headers=accept), 401)
