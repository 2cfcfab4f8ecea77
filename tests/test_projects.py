"""What roles, sharing and the organization's rules let an author do."""

import contextlib

import pytest

from tests.api_calls import LOG, MAILBOX, MANUAL, errors, fresh, get, problem
from tests.cli_calls import out, parsed
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import Person, admin_session

YEARLY = {"schedule": {"cron": "0 0 1 1 *"}}


@pytest.fixture
def ann(firelane):
    return Person(firelane)


@pytest.fixture
def bo(firelane):
    return Person(firelane)


@contextlib.contextmanager
def rules(firelane, **values):
    ok(admin_session(firelane).api.patch("/settings", json=values))
    try:
        yield
    finally:
        ok(firelane.api.patch("/settings", json=dict.fromkeys(values)))


def share(firelane, project, **sharing):
    return firelane.api.patch(f"/projects/{project}", json=sharing)


def sending(secret):
    return {**MANUAL, "steps": [{"log": f"{{{{secrets.{secret}}}}}"}]}


def put(who, secret, **more):
    return who.api.put(f"/secrets/{secret}", json={"value": "value", **more})


def test_a_project_is_its_owners_until_it_is_shared_and_then_its_maintainers(firelane, ann, bo):
    name, group, viewer = ann.add(LOG, tags=[tag := fresh()]), fresh(), Person(firelane, "viewer")

    def may(who):
        return who.api.get(f"/automations/{name}/versions").status_code, who.api.post(
            f"/automations/{name}/webhook/on"
        ).status_code

    assert firelane.automation(name)["project"] == ann.project
    assert [may(who) for who in (ann, bo, viewer)] == [(200, 200), (404, 404), (404, 404)]
    problem(share(ann, ann.project, shared=True), 403)
    problem(ann.api.post("/apply", json={"project": "default", "automations": {fresh(): MANUAL}}), 403)

    out(firelane.cli("groups", "set", group, bo.email, viewer.email))
    assert parsed(firelane.cli("projects", "grant", ann.project, group, "--json"))["readers"] == [group]
    assert [may(who) for who in (ann, bo, viewer)] == [(200, 200), (200, 403), (200, 403)]
    assert [one["name"] for one in ok(bo.api.post(f"/tags/{tag}/pause"))["refused"]] == [name]

    ok(share(firelane, ann.project, shared=True, maintainers=[group]))
    assert [may(who) for who in (ann, bo, viewer)] == [(200, 403), (200, 200), (200, 403)]
    eventually(lambda: len(get(ann, "/notifications", kind="project_shared")["items"]) == 2)
    assert get(bo, "/notifications", kind="project_shared")["items"] == []

    ok(firelane.api.delete(f"/groups/{group}"))
    ok(share(firelane, ann.project, shared=False))
    assert [may(who) for who in (ann, bo, viewer)] == [(200, 200), (404, 404), (404, 404)]
    problem(share(firelane, ann.project, readers=["nobody@example.com"]), 422)


def test_an_author_learns_only_that_a_private_name_is_taken(ann, bo):
    flow, table, name = fresh(), fresh(), ann.add(LOG)
    ann.apply({"workflows": {flow: {"steps": LOG}}, "tables": {table: {"fields": {"hidden": "text"}}}})
    ok(put(ann, secret := fresh()))

    def using(flow, table):
        by_flow = {"trigger": {"manual": {}}, "workflow": flow}
        by_table = {**MANUAL, "steps": [{"create_record": {"table": table, "fields": {"x": 1}}}]}
        told = str(errors(bo, {"automations": {"a": by_flow, "b": by_table}}))
        return told.replace(flow, "").replace(table, "")

    assert using(flow, table) == using(fresh(), fresh())
    refusals = [
        errors(bo, {"automations": {name: MANUAL}}),
        errors(bo, {"automations": {fresh(): sending(secret)}}),
        problem(put(bo, secret), 409),
    ]
    assert ann.project not in str(refusals) and "webhook" not in str(refusals)
    assert "taken" in problem(bo.api.post("/apply?prune=true", json={"project": ann.project}), 403)["detail"]


def test_a_maintainer_changes_a_shared_workflow_without_seeing_who_uses_it(firelane, ann, bo):
    flow, project = fresh(), fresh()
    ann.apply({"project": project, "workflows": {flow: {"steps": LOG}}})
    ok(share(firelane, project, shared=True, maintainers=[ann.email]))
    name = bo.add(workflow=flow)
    changed = {"steps": [{"log": "changed"}]}
    breaking = {**changed, "inputs": {"needed": {"type": "text", "required": True}}}
    seen = [
        ann.apply({"project": project, "workflows": {flow: changed}}),
        errors(ann, {"project": project, "workflows": {flow: breaking}}),
        errors(ann, {"project": project}, prune=True),
        get(ann, f"/workflows/{flow}"),
    ]
    assert name not in str(seen) and "/hooks/" not in str(seen) and "cannot see" in str(seen[1])
    assert bo.automation(name)["version"] == 2

    assert name in problem(share(firelane, project, shared=False), 409)["detail"]
    ok(bo.api.delete(f"/automations/{name}"))
    ok(share(firelane, project, shared=False))
    assert project not in problem(bo.api.post(f"/automations/{name}/restore"), 409)["detail"]


def test_a_project_stays_shared_while_another_uses_its_table(firelane, ann):
    table, project = fresh(), fresh()
    firelane.apply({"project": project, "tables": {table: {"fields": {"name": "text"}}}})
    ok(share(firelane, project, shared=True))
    ann.add(LOG, {"record": {"table": table, "on": "created"}}, activate=False)
    assert table in problem(share(firelane, project, shared=False), 409)["detail"]


def test_a_member_gets_no_secret_that_was_not_meant_for_them(firelane, ann):
    kept, name = firelane.add_secret("value"), fresh()
    signing = {"trigger": {"webhook": {"secret": kept}}, "steps": LOG}
    for automation in (sending(kept), signing):
        assert "may use the secret" in str(errors(ann, {"automations": {name: automation}}))
    given = {"project": ann.project, "automations": {name: sending(kept)}}
    firelane.apply(given)
    ann.apply(given)
    errors(ann, {"automations": {name: sending(kept) | {"description": "changed"}}})
    assert {put(ann, kept).status_code, ann.api.delete(f"/secrets/{kept}").status_code} == {403}

    firelane.apply({"connections": {fresh(): {"app": "github", "secret": (unset := fresh())}}})
    assert "may use the secret" in str(errors(ann, {"automations": {name: sending(unset)}}))

    # She names it before it is set, or sets it first and waits for the real value.
    ann.apply({"automations": {name: sending(awaited := fresh())}})
    assert ann.name in problem(put(firelane, awaited), 409)["detail"]
    ok(put(ann, awaited))
    assert "member's project" in problem(put(firelane, awaited), 409)["detail"]
    ok(put(firelane, awaited, project=ann.project))


def test_a_member_cannot_take_a_name_that_others_refer_to(firelane, ann):
    wanted, routed = fresh(), fresh()
    firelane.apply({"project": fresh(), "automations": {fresh(): sending(wanted)}})
    assert "is taken" in problem(put(ann, wanted), 409)["detail"]
    ok(put(firelane, wanted))
    ok(put(firelane, routed))
    with rules(firelane, alerts={"slack": {"secret": routed}}):
        ok(firelane.api.delete(f"/secrets/{routed}"))
        problem(put(ann, routed), 409)
        assert routed not in str(get(ann, "/settings"))


def test_only_an_admin_binds_a_mailbox_or_a_topic(firelane, ann):
    box, name = fresh(), fresh()
    bound = {"trigger": {"mailbox": {"name": box}}, "steps": LOG}
    for file in (
        {"mailboxes": {box: MAILBOX}},
        {"automations": {name: {"trigger": {"kafka": {"topic": "payroll"}}, "steps": LOG}}},
    ):
        problem(ann.api.post("/apply", json=file), 403)
    firelane.apply({"project": ann.project, "mailboxes": {box: MAILBOX}, "automations": {name: bound}}, False)
    ann.apply({"automations": {name: bound | {"steps": [{"log": "hers"}]}}})
    other_folder = bound | {"trigger": {"mailbox": {"name": box, "folder": "Private"}}}
    for automations in ({fresh(): bound}, {name: other_folder}):
        problem(ann.api.post("/apply", json={"automations": automations}), 403)


def test_only_a_person_clears_a_signing_secret(firelane, ann):
    name = ann.add(LOG)
    unsigned = {"trigger": {"webhook": {"signature": "none"}}, "steps": LOG}
    file = {"project": ann.project, "automations": {name: unsigned}}
    for token in (ann, firelane):
        problem(token.api.post(f"/automations/{name}/clear-secret"), 403)
        problem(token.api.post("/apply", json=file), 403)
    ann.apply({}, prune=True)
    problem(ann.api.post("/apply", json=file), 403)
    ann.act(name, "restore")
    ann.act(name, "activate")
    rotated = ann.act(name, "rotate-secret")["webhook_secret"]
    eventually(lambda: ann.http.post(ann.webhook_urls[name], json={}).status_code == 401)

    ann.session.act(name, "clear-secret")
    eventually(lambda: ann.http.post(ann.webhook_urls[name], json={}).status_code == 200)
    ann.apply(file)
    ann.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": LOG}}})
    assert ann.webhook_secrets[name] != rotated
    eventually(lambda: ann.post(name).status_code == 200)


def test_only_an_admin_in_person_opens_an_email_trigger(firelane, ann, bo):
    name = ann.add(LOG, {"email": {"allow": "example.com", "per_minute": 1, "per_day": 1}})
    with rules(firelane, open_email_triggers=True):
        for who in (firelane, ann, ann.session):
            problem(who.api.post(f"/automations/{name}/open"), 403)
        admin_session(firelane).act(name, "open")
    assert [get(who, "/settings/open-triggers")["automations"] for who in (ann, bo)] == [[name], []]
    problem(firelane.api.patch("/settings", json={"open_email_triggers": True}), 403)
    ann.act(name, "close")
    assert get(ann, "/settings/open-triggers")["count"] == 0


def test_a_quota_counts_each_persons_schedules_outside_the_trash(firelane, ann, bo):
    schedule = {"trigger": YEARLY, "steps": LOG}
    with rules(firelane, schedules_per_person=1):
        first = ann.add(LOG, YEARLY, activate=False)
        bo.add(LOG, YEARLY, activate=False)
        assert "may have 1" in errors(ann, {"automations": {fresh(): schedule}}, dry_run=True)["automations"]
        ann.apply({"automations": {fresh(): schedule}}, activate=False, prune=True)
        problem(ann.api.post(f"/automations/{first}/restore"), 409)


def test_the_rule_says_who_may_run_by_hand(firelane, ann):
    own, shared, viewer = ann.add(LOG), firelane.add(LOG), Person(firelane, "viewer")
    hers, theirs = ann.wait_run(ann.fire(own))["id"], firelane.wait_run(firelane.fire(shared))["id"]

    def allowed():
        tries = ((ann, hers), (ann, theirs), (viewer, theirs))
        return [who.api.post(f"/runs/{run}/rerun").status_code != 403 for who, run in tries]

    assert allowed() == [True, False, False]
    with rules(firelane, run_by_hand="members"):
        assert allowed() == [True, True, False]
    with rules(firelane, run_by_hand="admins"):
        assert allowed() == [False, False, False]


def test_an_event_needs_a_maintainer_and_shows_only_runs_that_they_can_read(firelane, ann, bo):
    event = fresh()
    ok(share(firelane, ann.project, shared=True, maintainers=[ann.email]))
    names = [who.add(LOG, {"event": {"name": event}}) for who in (ann, bo)]
    problem(bo.api.post("/events", json={"name": event, "project": ann.project}), 403)
    problem(ann.api.post("/events", json={"name": event, "project": bo.project}), 404)
    (run,) = ok(ann.api.post("/events", json={"name": event}))["run_ids"]
    assert ann.wait_run(run)["automation"] == names[0] and bo.wait_runs(names[1])


def test_an_apply_that_started_from_another_version_is_refused(firelane, ann):
    name = ann.add(LOG, {"manual": {}})
    file = {"project": ann.project, "automations": {name: MANUAL | {"description": "changed"}}}
    firelane.apply(file, expect=f"automation:{name}:1")
    for version in (0, 1):
        late = problem(
            ann.api.post("/apply", json=file, params={"expect": f"automation:{name}:{version}"}), 409
        )
        assert (late["author"], late["version"]) == ("admin", 2)
    problem(ann.api.post("/apply", json=file, params={"expect": "nonsense"}), 422)
