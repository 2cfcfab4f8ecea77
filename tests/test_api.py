"""What holds for every call, and the organization's secrets, settings and projects."""

from collections import defaultdict

import jsonschema
import pytest

from firelane_testing.waiting import eventually
from tests.api_calls import LOG, MANUAL, errors, fresh, get, problem
from tests.harness.client import ok


def operations(firelane):
    document = ok(firelane.http.get(f"{firelane.url}/api/v1/openapi.json"))
    return [(method, path, one) for path, item in document["paths"].items() for method, one in item.items()]


@pytest.mark.only("embedded", because="a refusal comes before any bus")
def test_every_guarded_call_needs_a_valid_token(firelane):
    guarded = [(method, path) for method, path, one in operations(firelane) if "security" in one]
    assert len(guarded) > 35
    for method, path in guarded:
        for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": firelane.token}):
            response = firelane.http.request(method, firelane.url + path, headers=headers)
            problem(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"


def test_answers_match_the_openapi_document(firelane):
    name = firelane.add(LOG, tags=["a"])
    run = firelane.wait_run(firelane.fire(name))["id"]
    firelane.add_secret("value")
    document = get(firelane, "/openapi.json")
    paths = ["/automations", "/automations/{name}", "/automations/{name}/versions", "/runs", "/runs/{id}"]
    for path in [*paths, "/secrets", "/projects", "/settings", "/audit", "/workflows"]:
        schema = document["paths"][f"/api/v1{path}"]["get"]["responses"]["200"]["content"]["application/json"]
        assert "$ref" in schema["schema"]
        answer = get(firelane, path.format(name=name, id=run))
        jsonschema.validate(answer, schema["schema"] | {"components": document["components"]})


def test_the_openapi_document_names_what_each_call_takes_and_gives(firelane):
    calls = {one["operationId"]: one for _, _, one in operations(firelane)}
    untyped = {
        name: media
        for name, one in calls.items()
        for answer in one["responses"].values()
        for media, described in answer.get("content", {}).items()
        if not described.get("schema")
    }
    assert untyped == {
        "get_payload": "application/octet-stream",
        "download_attachment": "application/octet-stream",
        "export_records": "text/csv",
        "preview_template": "application/pdf",
    }
    assert list(calls["import_records"]["requestBody"]["content"]) == ["text/csv"]
    assert list(calls["upload_attachment"]["requestBody"]["content"]) == ["*/*"]
    needed = [calls[name]["requestBody"]["required"] for name in ("put_secret", "raise_event", "run_now")]
    assert needed == [True, True, False]


def test_the_schema_describes_a_definitions_file(firelane):
    schema = ok(firelane.http.get(f"{firelane.url}/api/v1/schema"))
    jsonschema.validate({"automations": {"a": MANUAL}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"automation": {}}, schema)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nothing", 404),
        ("/apply", 405),
        ("/automations/a%00b", 400),
        ("/automations/%ED%A0%80", 404),
        ("/automations?search=%00", 400),
        ("/automations?status=sleepy", 422),
        ("/automations?limit=1001", 422),
        ("/runs?cursor=99999999999999999999", 422),
        ("/runs?cursor=abc", 422),
        ("/runs?since=yesterday", 422),
        ("/runs?automation=unknown", 404),
        ("/export?project=unknown", 404),
    ],
)
def test_a_bad_url_gets_a_problem_document(firelane, path, status):
    problem(firelane.api.get(path), status)


def test_no_odd_body_fails_any_call(firelane):
    name = firelane.add(LOG, activate=False)
    keys = [
        "value",
        "name",
        "id",
        "project",
        "cron",
        "timezone",
        "since",
        "grace",
        "inputs",
        "items",
        "shared",
    ]
    odd = [rb'"\u0000"', rb'"\ud800"', b"1" + b"0" * 400, b"1e400", rb'{"\ud800": 1.10}']
    bodies = [b"{", b"\xff", b"[" * 10_000, b"null", b"[]", rb'{"\ud800": 1}']
    bodies += [b'{"%s": %s}' % (key.encode(), value) for key in keys for value in odd]
    for method, path, operation in operations(firelane):
        if "requestBody" in operation and not path.endswith(("/run", "/send")):
            for body in bodies:
                filled = path[7:].format_map(defaultdict(lambda: "0" * 32, name=name))
                response = firelane.api.request(method, filled, content=body)
                assert response.status_code < 500, (method, path, body[:50])


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(firelane):
    body = b" " * (2**20 + 1)
    problem(firelane.api.patch("/settings", content=body), 413)
    problem(firelane.api.patch("/settings", content=iter([body])), 413)


def test_a_secret_is_never_read_back(firelane):
    name, value = fresh(), fresh("value")
    answers = [firelane.api.put(f"/secrets/{name}", json={"value": value})]
    answers += [firelane.api.get(path) for path in ("/secrets?limit=1000", "/audit", "/export")]
    assert name in answers[1].text
    stored = firelane.sql("select value from secrets where name = :name", name=name)[0][0]
    assert value not in "".join([*(answer.text for answer in answers), stored, firelane.logs()])
    problem(firelane.api.put(f"/secrets/{name}", json={"value": "x", "project": fresh()}), 409)
    problem(firelane.api.put("/secrets/no spaces", json={"value": "x"}), 422)
    ok(firelane.api.delete(f"/secrets/{name}"))
    problem(firelane.api.delete(f"/secrets/{name}"), 404)


def test_a_replaced_secret_verifies_only_during_its_grace(firelane):
    secret = firelane.add_secret("first")
    name = firelane.add(LOG, {"webhook": {"secret": secret}})

    def answer(value):
        firelane.webhook_secrets[name] = value
        return firelane.post(name).status_code

    assert ok(firelane.api.put(f"/secrets/{secret}", json={"value": "second", "grace": "1h"}))["grace_until"]
    eventually(lambda: answer("second") == 200)
    assert answer("first") == 200
    ok(firelane.api.put(f"/secrets/{secret}", json={"value": "third"}))
    eventually(lambda: answer("third") == 200)
    assert (answer("first"), answer("second")) == (401, 401)


def test_settings_take_a_merge_patch_and_bind_what_is_applied(firelane):
    before = get(firelane, "/settings")
    try:
        after = ok(firelane.api.patch("/settings", json={"min_interval": "5m", "open_email_triggers": True}))
        assert after == before | {"min_interval": "5m", "open_email_triggers": True}
        file = {"automations": {"fast": {"trigger": {"schedule": {"every": "1m"}}, "steps": LOG}}}
        assert "min_interval is 5m" in errors(firelane, file)["automations.fast.trigger.schedule"]
        problem(firelane.api.patch("/settings", json={"agent_email_policy": "anyone"}), 422)
        assert (
            "history_days" in problem(firelane.api.patch("/settings", json={"history_day": 1}), 422)["detail"]
        )
    finally:
        ok(firelane.api.patch("/settings", json={"min_interval": None, "open_email_triggers": None}))
    assert get(firelane, "/settings") == before
    undone = get(firelane, "/audit", kind="settings")["items"][0]
    assert {"path": ["min_interval"], "before": "5m", "after": "1s"} in undone["detail"]["diff"]


def test_a_workflow_is_reachable_from_another_project_only_while_its_own_is_shared(firelane):
    project, workflow, name = fresh(), fresh(), fresh()
    firelane.apply({"project": project, "workflows": {workflow: {"steps": LOG}}})
    file = {"automations": {name: {"trigger": {"manual": {}}, "workflow": workflow}}}
    assert "private project" in errors(firelane, file)[f"automations.{name}.workflow"]
    assert ok(firelane.api.patch(f"/projects/{project}", json={"shared": True}))["shared"]
    firelane.apply(file)
    assert name in problem(firelane.api.patch(f"/projects/{project}", json={"shared": False}), 409)["detail"]
    ok(firelane.api.delete(f"/automations/{name}"))
    ok(firelane.api.patch(f"/projects/{project}", json={"shared": False}))
    problem(firelane.api.post(f"/automations/{name}/restore"), 409)


def test_a_preview_gives_times_and_words(firelane):
    request = {
        "cron": "30 2 * * *",
        "timezone": "America/New_York",
        "after": "2027-03-13T00:00:00Z",
        "count": 3,
    }
    preview = ok(firelane.api.post("/schedules/preview", json=request))
    assert preview["times"] == ["2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
    assert "02:30" in preview["description"]
    rare = ok(firelane.api.post("/schedules/preview", json={"every": "36500d", "count": 1000}))
    assert rare["times"][-1].startswith("99")
    refusal = problem(firelane.api.post("/schedules/preview", json={"cron": "0 0 30 2 *"}), 422)
    assert refusal["errors"][0]["path"] == ["cron"]


def test_an_empty_filter_is_no_filter_but_an_empty_switch_is_refused(firelane):
    name = firelane.add(LOG)
    run = firelane.wait_run(firelane.fire(name))
    assert [one["id"] for one in get(firelane, "/runs", automation=name, status="")["items"]] == [run["id"]]
    for path in ("/runs?automation=&status=&since=", "/notifications?kind=&read=", "/automations?status="):
        assert "items" in ok(firelane.api.get(path))
    problem(firelane.api.post("/apply?dry_run=", json={"automations": {fresh(): MANUAL}}), 422)


def test_a_bad_time_in_a_query_is_refused_in_plain_words(firelane):
    assert problem(firelane.api.get("/runs?since=soon"), 422)["detail"].startswith("since: write a time")
