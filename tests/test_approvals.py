"""Approval steps, from the mail to what the run does next."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from firelane_testing.waiting import eventually
from tests.harness.client import ok
from tests.harness.people import Person

WAITS = "awaiting_approval"


@pytest.fixture(scope="module")
def ann(shared_deployment):
    return Person(shared_deployment, "member")


@pytest.fixture(scope="module")
def vic(shared_deployment):
    return Person(shared_deployment, "viewer")


def asks(*approvers, **more):
    return {"approval": {"approvers": list(approvers), **more}}


def decide(person, run, step, decision="approve", comment=None):
    said = {"step": step, "decision": decision, "comment": comment}
    return person.api.post(f"/runs/{run}/approval", json=said)


def approvals(person, run):
    return ok(person.api.get(f"/runs/{run}/approvals"))["items"]


def waiting(person, run):
    return [one for one in ok(person.api.get("/approvals"))["items"] if one["run_id"] == run]


def asked(person, run):
    return eventually(lambda: waiting(person, run))[0]


def told(person, run, kind):
    found = ok(person.api.get("/notifications", params={"kind": kind}))["items"]
    return [one for one in found if one["run_id"] == run]


def mails(mail_sink, address, run):
    return [mail.get_content() for mail in mail_sink.to(address) if run in mail.get_content()]


def test_a_run_waits_for_each_of_its_approvals_and_goes_on_with_what_was_decided(
    firelane, ann, vic, sink, mail_sink
):
    target, secret = sink.target(), firelane.add_secret("hunter2-hunter2")
    message = f"Pay {{{{webhook.sum}}}} with {{{{secrets.{secret}}}}}?"
    name = firelane.add(
        [
            {"id": "first", **asks("{{webhook.who}}", ann.email, message=message)},
            asks(ann.email),
            {"http": {"url": target.url, "json": {"first": "{{steps.first}}", "last": "{{approval}}"}}},
        ],
        concurrency={"overlap": "queue"},
    )
    run = firelane.fire(name, {"sum": "5\0", "who": [vic.email.upper(), ann.email.title()]})
    firelane.wait_run(run, WAITS)
    behind = firelane.fire(name, {"who": "not an address"})
    firelane.wait_run(behind, "queued")
    firelane.act(name, "pause")
    question = asked(vic, run)
    assert question["message"] == "Pay 5\\u0000 with [secret]?"
    assert question["approvers"] == [vic.email, ann.email]
    for person in (ann, vic):
        (mail,) = eventually(lambda: mails(mail_sink, person.email, run))  # noqa: B023
        assert re.findall(r"http\S+", mail) == [question["url"]] and "Pay 5" in mail
    vic.session.pages.get(f"/runs/{run}")
    assert vic.api.get(f"/runs/{run}/approval").status_code == 405
    assert decide(firelane, run, "0").status_code == 403 and decide(ann, run, "1").status_code == 404
    assert firelane.sql("select status, owner from runs where id = :id", id=run) == [(WAITS, None)]

    decided = ok(decide(vic.session, run, "0", comment="Fine"))
    assert (decided["status"], decided["decided_by"]) == ("approved", vic.name)
    assert ok(decide(vic, run, "0")) == decided and not waiting(vic, run)
    assert asked(ann, run)["message"] == f"May {name} go on?"
    stale = decide(ann, run, "0", "reject")
    assert stale.status_code == 409 and f"{vic.name} has already approved" in stale.json()["detail"]
    assert decide(vic, run, "1").status_code == 403 and not target.requests
    firelane.act(name, "resume")
    assert ok(firelane.api.get(f"/runs/{behind}"))["status"] == "queued"

    ok(decide(ann, run, "1"))
    firelane.wait_run(run, "succeeded")
    sent = json.loads(target.requests[0].body)
    who = {"by": vic.name, "email": vic.email}
    assert sent["first"] == {"decision": "approved", **who, "at": decided["decided_at"], "comment": "Fine"}
    assert (sent["last"]["email"], sent["last"]["url"]) == (ann.email, question["url"])
    assert "'not an address' is not one email address" in firelane.wait_run(behind, "failed")["error"]
    firelane.sql("delete from runs where id = :id", id=run)
    assert firelane.sql("select 1 from approvals where comment = 'Fine'") == []


def test_a_loop_asks_for_each_item_and_a_rerun_only_for_what_was_not_approved(firelane, ann, vic, sink):
    target = sink.target()
    inside = [
        asks("{{item}}"),
        {"http": {"url": target.url, "json": "{{approval.email}}"}},
    ]
    name = firelane.add([{"for_each": {"items": "{{webhook.people}}", "steps": inside}}])
    run = firelane.fire(name, {"people": [ann.email, vic.email, ann.email]})
    ok(decide(ann, run, asked(ann, run)["step"]))
    step = asked(vic, run)["step"]
    target.status = 500
    ok(decide(vic, run, step))
    firelane.wait_run(run, "partly_failed")
    (news,) = eventually(lambda: told(vic, run, "approval_not_carried_out"))
    assert "failed with part of its work done" in news["text"]
    assert not told(ann, run, "approval_not_carried_out")

    target.status = 200
    rerun = ok(firelane.api.post(f"/runs/{run}/rerun", json={"from_failed_step": True}))["run_id"]
    assert asked(ann, rerun)["step"] == "0.2.0" and len(approvals(firelane, rerun)) == 1
    ok(decide(ann, rerun, "0.2.0", "reject", comment="Too much"))
    error = firelane.wait_run(rerun, "partly_failed")["error"]
    assert error.endswith(f"(approval, item 3) failed: {ann.email} rejected it: Too much")
    assert [json.loads(one.body) for one in target.requests] == [ann.email, vic.email, vic.email]


def test_of_decisions_a_timeout_and_a_cancel_at_once_exactly_one_stands(firelane, ann, vic):
    name = firelane.add([asks(ann.email, vic.email), {"wait": "1h"}])
    runs = [firelane.fire(name) for _ in range(6)]
    for run in runs:
        firelane.wait_run(run, WAITS)
    with ThreadPoolExecutor(3) as pool:
        for number, run in enumerate(runs):
            acts = [
                lambda run=run: decide(ann, run, "0"),
                lambda run=run: decide(vic, run, "0", "reject"),
                lambda run=run: firelane.api.post(f"/runs/{run}/cancel"),
            ]
            started = {at % 3: pool.submit(acts[at % 3]) for at in range(number, number + 3)}
            codes = tuple(started[at].result().status_code for at in (0, 1))
            status = {(200, 409): "approved", (409, 200): "rejected", (409, 409): "withdrawn"}[codes]
            ended = firelane.wait_run(run, "cancelled", "failed")["status"]
            assert approvals(ann, run)[0]["status"] == status and not waiting(ann, run)
            assert ended == "cancelled" or status == "rejected"
            if status == "approved":
                eventually(lambda run=run: told(ann, run, "approval_not_carried_out"))

    brief = firelane.add([asks(ann.email, timeout="150ms")])
    late = firelane.fire(brief)
    assert "Nobody decided within 150ms" in firelane.wait_run(late, "failed")["error"]
    assert decide(ann, late, "0").status_code == 409 and approvals(ann, late)[0]["status"] == "timed_out"
    for run in [firelane.fire(brief) for _ in range(8)]:
        answer = eventually(
            lambda run=run: {200: "succeeded", 409: "failed"}.get(decide(ann, run, "0").status_code)
        )
        firelane.wait_run(run, answer)


def test_an_approver_outside_a_private_project_sees_the_question_and_nothing_else(
    firelane, ann, vic, mail_sink
):
    name, newcomer = f"private-{uuid.uuid4().hex}", f"new-{uuid.uuid4().hex}@example.com"
    steps = [asks(newcomer, message="Ship it?"), {"wait": {"until": "{{webhook.hidden}}"}}]
    applied = ann.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": steps}}})
    assert newcomer in applied["warnings"][0]
    run = ann.fire(name, {"hidden": "classified"})
    (warning,) = eventually(lambda: told(ann, run, "approval_unanswerable"))
    assert newcomer in warning["text"] and approvals(ann, run)[0]["without_account"] == [newcomer]
    (mail,) = eventually(lambda: mails(mail_sink, newcomer, run))
    assert "invite" in mail and "Ship it?" not in mail
    assert approvals(vic, run) == [] and decide(vic, run, "0").status_code == 404

    late = Person(firelane, "viewer", newcomer.upper())
    assert asked(late, run)["message"] == "Ship it?" and late.api.get(f"/runs/{run}").status_code == 404
    answer = decide(late, run, "0")
    assert "classified" in ann.wait_run(run, "failed")["error"]
    eventually(lambda: len(mails(mail_sink, newcomer, run)) == 2)
    inbox, page = late.api.get("/notifications"), late.session.pages.get(f"/runs/{run}")
    assert ok(inbox)["unread"] == 1 and "Ship it?" in page.text
    seen = "".join([answer.text, inbox.text, page.text, *map(str, mail_sink.to(newcomer))])
    assert name not in seen and "classified" not in seen
    assert not ok(late.api.get("/notifications", params={"automation": name}))["items"]


def test_alerts_about_a_project_are_hidden_from_whoever_can_no_longer_read_it(firelane, ann, vic):
    project = name = f"team-{uuid.uuid4().hex}"
    firelane.apply({"project": project, "workflows": {name: {"steps": [{"log": "hello"}]}}})

    def grant(**people):
        ok(firelane.api.patch(f"/projects/{project}", json=people))

    def failures(person):
        return ok(person.api.get("/failures", params={"automation": name}))["items"]

    grant(maintainers=[ann.name], readers=[vic.name])
    failing = {"trigger": {"webhook": {}}, "steps": [{"wait": {"until": "never"}}]}
    ann.apply({"project": project, "automations": {name: failing}})
    ok(ann.api.post("/notifications/read"))
    run = ann.fire(name)
    (alert,) = eventually(lambda: told(ann, run, "run_failed"))
    (item,) = failures(vic)
    assert not item["can_handle"] and failures(ann)[0]["can_handle"] and not told(vic, run, "run_failed")
    assert vic.api.post(f"/failures/{item['id']}/abandon").status_code == 403
    unread = ok(ann.api.get("/notifications"))["unread"]
    grant(maintainers=[], readers=[])
    eventually(lambda: ok(ann.api.get("/notifications"))["unread"] == unread - 1)
    assert not told(ann, run, "run_failed") and not failures(ann)
    assert ann.api.post(f"/notifications/{alert['id']}/read").status_code == 404
    assert ann.api.post(f"/failures/{item['id']}/acknowledge").status_code == 404


def test_maintainers_are_told_when_the_last_who_could_decide_is_disabled(firelane, mail_sink):
    with Person(firelane, "viewer") as leaver:
        name = firelane.add([asks(leaver.email)])
        run = firelane.fire(name)
        eventually(lambda: mails(mail_sink, leaver.email, run))
        assert not told(firelane, run, "approval_unanswerable")
    eventually(lambda: told(firelane, run, "approval_unanswerable"))
    assert approvals(firelane, run)[0]["without_account"] == [leaver.email]
    ok(firelane.api.post(f"/runs/{run}/cancel"))


def test_a_decision_from_the_command_line_outlasts_killed_runners(firelane, ann, mail_sink):
    run = firelane.fire(firelane.add([asks(ann.email, message="Go?"), {"log": "{{approval.comment}}"}]))
    eventually(lambda: mails(mail_sink, ann.email, run))
    firelane.kill("runner")
    firelane.start()
    env = {"FIRELANE_TOKEN": ann.token}
    assert run in firelane.cli("approvals", env=env).stdout
    said = firelane.cli("approvals", "approve", run, "0", "-m", "Yes", env=env).stdout
    assert f"approved by {ann.name}" in said and "> Go?" in said
    assert firelane.wait_run(run, "succeeded")["steps"][1]["log"] == ["Yes"]
    assert len(told(ann, run, "approval_requested")) == 1


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (asks("finance"), "not one email address"),
        (asks(), "approvers"),
    ],
)
def test_an_approval_that_nobody_could_give_is_refused(firelane, step, complaint):
    answer = firelane.api.post("/apply", json={"workflows": {"never": {"steps": [step]}}})
    assert answer.status_code == 422 and complaint in answer.text
