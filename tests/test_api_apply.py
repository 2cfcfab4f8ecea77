"""Applying definitions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api_calls import LOG, MAILBOX, MANUAL, actions, errors, fresh, get, problem
from tests.harness.client import ok

HOOK = {"trigger": {"webhook": {}}, "steps": LOG}


def using(workflow, **more):
    return {"trigger": {"manual": {}}, "workflow": workflow, **more}


def test_an_edit_makes_a_version_and_keeps_the_url_the_secret_and_the_status(firelane):
    name = fresh()
    (created,) = firelane.apply({"automations": {name: HOOK}})["changes"]
    assert (created["action"], created["status"]) == ("created", "active")
    assert created["webhook_secret"].startswith("whsec_")
    edited = {"automations": {name: HOOK | {"steps": [{"log": "bye"}]}}}
    (updated,) = firelane.apply(edited, activate=False)["changes"]
    assert updated == created | {
        "action": "updated",
        "version": 2,
        "diff": [{"path": ["steps", 0, "log"], "before": "hello", "after": "bye"}],
        "webhook_secret": None,
    }
    assert actions(firelane.apply(edited)) == {name: ("unchanged", 2)}
    firelane.wait_run(firelane.fire(name), "succeeded")
    versions = get(firelane, f"/automations/{name}/versions")["items"]
    assert [(one["version"], one["definition"]["steps"]) for one in versions] == [
        (2, [{"log": "bye"}]),
        (1, LOG),
    ]
    assert [one["action"] for one in get(firelane, "/audit", name=name)["items"]] == [
        "update",
        "activate",
        "create",
    ]


def test_values_that_python_holds_equal_are_changes(firelane):
    name = fresh()
    for version, value in enumerate((1, True, 1.0, "1"), 1):
        applied = firelane.apply({"automations": {name: MANUAL | {"inputs": {"a": value}}}})
        assert applied["changes"][0]["version"] == version


def test_one_fault_keeps_the_whole_file_out(firelane):
    project, good = fresh(), fresh()
    found = errors(firelane, {"project": project, "automations": {good: HOOK, "bad": using("absent")}})
    assert list(found) == ["automations.bad.workflow"]
    problem(firelane.api.get(f"/automations/{good}"), 404)
    problem(firelane.api.get("/export", params={"project": project}), 404)


def test_a_dry_run_changes_nothing_and_shows_nothing_minted(firelane):
    name = fresh()
    applied = firelane.apply({"automations": {name: HOOK}}, dry_run=True)
    (change,) = applied["changes"]
    assert applied["dry_run"] and (change["action"], change["status"]) == ("created", "active")
    assert change["webhook_url"] is change["webhook_secret"] is None
    misspelt = firelane.api.post("/apply?dry-run=true", json={"automations": {name: HOOK}})
    assert "dry-run: this call takes activate, dry_run" in problem(misspelt, 422)["detail"]
    problem(firelane.api.get(f"/automations/{name}"), 404)


def test_a_changed_workflow_reaches_automations_that_the_file_leaves_out(firelane):
    workflow = fresh()
    firelane.apply({"workflows": {workflow: {"steps": LOG}}})
    name = firelane.add(workflow=workflow)
    stricter = {"inputs": {"team": "text"}, "steps": LOG}
    assert (
        "is required"
        in errors(firelane, {"workflows": {workflow: stricter}})[f"automations.{name}.inputs.team"]
    )
    applied = firelane.apply({"workflows": {workflow: {"steps": [{"log": "a"}, {"log": "b"}]}}})
    assert actions(applied) == {workflow: ("updated", 2), name: ("updated", 2)}
    assert len(firelane.wait_run(firelane.fire(name))["steps"]) == 2
    assert get(firelane, f"/workflows/{workflow}")["automations"] == [name]


def test_a_name_keeps_its_project_and_its_kind_of_trigger(firelane):
    name = firelane.add(LOG)
    assert "cannot change" in errors(firelane, {"automations": {name: MANUAL}})[f"automations.{name}.trigger"]
    elsewhere = {"project": fresh(), "automations": {name: HOOK}}
    assert "'default'" in errors(firelane, elsewhere)[f"automations.{name}"]


def test_prune_trashes_within_one_project_and_restore_brings_back_what_is_used(firelane):
    project, workflow, mailbox, name, outsider = fresh(), fresh(), fresh(), fresh(), firelane.add(LOG)
    automations = {name: using(workflow) | {"trigger": {"mailbox": {"name": mailbox}}}}
    file = {"project": project, "workflows": {workflow: {"steps": LOG}}, "mailboxes": {mailbox: MAILBOX}}
    firelane.apply(file | {"automations": automations}, activate=False)
    assert len(errors(firelane, {"project": project, "automations": automations}, prune=True)) == 2
    pruned = firelane.apply({"project": project}, prune=True)
    assert actions(pruned) == dict.fromkeys((workflow, mailbox, name), ("trashed", 1))
    assert firelane.automation(outsider)["status"] == "active"
    assert get(firelane, "/export", project=project) == {"project": project}
    problem(firelane.api.post(f"/workflows/{workflow}/run"), 404)
    assert firelane.act(name, "restore")["status"] == "paused"
    assert get(firelane, "/export", project=project) == file | {"automations": automations}


def test_a_workflow_that_another_project_uses_cannot_be_pruned(firelane):
    project, workflow = fresh(), fresh()
    firelane.apply({"project": project, "workflows": {workflow: {"steps": LOG}}})
    ok(firelane.api.patch(f"/projects/{project}", json={"shared": True}))
    name = firelane.add(workflow=workflow)
    assert name in errors(firelane, {"project": project}, prune=True)["workflows"]


def test_saving_leaves_an_automation_in_the_trash_and_says_so(firelane):
    name = firelane.add(LOG)
    ok(firelane.api.delete(f"/automations/{name}"))
    applied = firelane.apply({"automations": {name: HOOK | {"description": "new"}}})
    assert (applied["changes"][0]["action"], applied["changes"][0]["status"]) == ("updated", "trashed")
    assert f"{name}/restore" in applied["warnings"][0]
    assert f"firelane unarchive {name}" in applied["warnings"][0]


def test_an_export_applies_as_unchanged_with_its_numbers_intact(firelane):
    project, numbers = fresh(), '{"long":123456789012345678901234567890,"exact":0.10,"small":1e-7}'
    file = """{"project": "P", "workflows": {"P": {"inputs": {"n": {"type": "number", "default": 1.50}},
        "concurrency": {"overlap": "queue", "key": "{{inputs.n}}"},
        "steps": [{"http": {"url": "http://127.0.0.1/", "method": "put", "json": NUMBERS}},
        {"wait": {"until": "{{now}}"}}]}},
        "automations": {"P": {"trigger": {"webhook": null}, "workflow": "P",
        "when": [{"field": "webhook.a", "in": [1.10, null]}, {"field": "webhook.b", "equals": null}]}}}"""
    file = file.replace('"P"', f'"{project}"').replace("NUMBERS", numbers)
    ok(firelane.api.post("/apply", content=file))
    exported = firelane.api.get("/export", params={"project": project}).text
    assert numbers in exported
    for text in (file, exported):
        again = ok(firelane.api.post("/apply?prune=true", content=text))
        assert [change["action"] for change in again["changes"]] == ["unchanged"] * 2


def test_simultaneous_applies_each_make_one_version(firelane):
    name = fresh()
    files = [{"automations": {name: HOOK | {"description": str(number)}}} for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        changes = [applied["changes"][0] for applied in pool.map(firelane.apply, files)]
    assert sorted(change["version"] for change in changes) == list(range(1, 9))
    assert sum(bool(change["webhook_secret"]) for change in changes) == 1


def test_a_missing_secret_and_a_shared_workflows_foreign_root_are_warnings(firelane):
    workflow, name, secret = fresh(), fresh(), fresh()
    steps = [{"log": "{{webhook.id}} {{secrets." + secret + "}}"}]
    warnings = firelane.apply(
        {"workflows": {workflow: {"steps": steps}}, "automations": {name: using(workflow)}}
    )
    assert [warning.split(": ")[0] for warning in warnings["warnings"]] == [
        f"workflows.{workflow}.steps.0.log",
        f"automations.{name}.workflow",
    ]


def test_a_kafka_trigger_needs_kafka_and_a_topic_that_is_not_ours(firelane):
    topic = f"{firelane.env.get('FIRELANE_KAFKA_PREFIX')}.fires"
    automation = {"trigger": {"kafka": {"topic": topic}}, "steps": [{"log": "{{kafka.value}}"}]}
    (message,) = errors(firelane, {"automations": {"a": automation}}).values()
    assert ("needs Kafka" if firelane.embedded else "own topics") in message


def nested(depth):
    return [{"for_each": {"items": [1], "steps": nested(depth - 1)}}] if depth else [{"log": "{{item}}"}]


@pytest.mark.parametrize(
    ("written", "path", "cause"),
    [
        ({"stepz": LOG}, "stepz", 'did you mean "steps"'),
        ({"steps": [{"log": "{{webhok.a}}"}]}, "steps.0.log", "unknown root"),
        ({"steps": [{"log": "{{webhook.a"}]}, "steps.0.log", "not closed"),
        (
            {"steps": [{"emit": {"event": "e", "data": {"a": ["{{email.to}}"]}}}]},
            "steps.0.emit.data.a.0",
            "always empty",
        ),
        ({"steps": [{"log": "{{steps.b}}"}, {"id": "b", "log": "x"}]}, "steps.0.log", "no earlier step"),
        ({"steps": [{"id": "b", "log": "x"}] * 2}, "steps.1.id", "too"),
        ({"steps": [{"log": "{{item.a}}"}]}, "steps.0.log", "inside for_each"),
        (
            {"steps": [{"for_each": {"items": "{{item}}", "steps": LOG}}]},
            "steps.0.for_each.items",
            "inside for_each",
        ),
        ({"steps": nested(4)}, "steps.0.for_each." * 3 + "steps.0.for_each", "at most 3"),
        ({"steps": [{"reply": {"text": "x"}}]}, "steps.0.reply", "mailbox trigger"),
        ({"debounce": {"period": "1s", "key": "{{secrets.a}}"}}, "debounce.key", "only be used in a step"),
        ({"when": {"any": [{"field": "run.id", "equals": 1}]}}, "when.any.0", "only be used in a step"),
        ({"inputs": {"a": ["\0"]}}, "inputs.a.0", "U+0000"),
        ({"trigger": {"mailbox": {"name": "absent"}}}, "trigger.mailbox.name", "does not exist"),
        ({"trigger": {"email": {}}}, "trigger.email.allow", "empty allowlist"),
        ({"trigger": {"schedule": {"at": "2020-01-01T00:00"}}}, "trigger.schedule.at", "has passed"),
    ],
)
def test_a_fault_is_reported_at_its_value(firelane, written, path, cause):
    found = errors(firelane, {"automations": {"a": HOOK | written}}, activate=True)
    assert list(found) == [f"automations.a.{path}"]
    assert cause in found[f"automations.a.{path}"]


def test_a_definition_too_large_for_the_bus_is_refused(firelane):
    senders = {"email": {"allow": [f"sender-{number}@example.com" for number in range(50_000)]}}
    assert "1 MB" in errors(firelane, {"automations": {"a": HOOK | {"trigger": senders}}})["automations.a"]


def test_item_is_known_in_loops_and_with_a_mapping(firelane):
    mapped = {"trigger": {"webhook": {"items": {}}}, "steps": nested(0)}
    applied = firelane.apply({"automations": {"a": HOOK | {"steps": nested(3)}, "b": mapped}}, dry_run=True)
    assert applied["warnings"] == []
