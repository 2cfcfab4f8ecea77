"""The notifier in process, fed events in any order, with a clock that the test moves."""

import asyncio
import dataclasses
import random
import time

import pytest
from sqlalchemy import delete, select, update

from firelane_contracts import ids, topics
from firelane_contracts.events import Notice, Outcome, Told
from firelane_notifier import pruning
from firelane_platform.bus import Message, Record, Rejected
from firelane_platform.bus.dead_letters import dead_letter
from firelane_store.schema.alerts import alerted, failure_queue, incidents, pending_alerts
from firelane_store.schema.definitions import definitions
from firelane_store.schema.organization import project_people, users
from firelane_store.schema.runs import runs
from tests.harness import MailSink
from tests.notifier_rig import ADMIN, DAY, Rig, until


@pytest.fixture(params=["sqlite", "postgres"])
async def rig(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    with MailSink() as mail:
        async with Rig(tmp_path, url, mail) as rig:
            yield rig


async def test_any_order_and_any_repeats_give_the_same_inbox(rig):
    for seed in range(12):
        chance = random.Random(seed)
        threshold = chance.randint(1, 3)
        name = await rig.add(alerts={"after_failures": threshold})
        history = "".join(chance.choices("fs", k=20))
        outcomes = await rig.end(name, history, tell=False)
        outcomes += chance.choices(outcomes, k=10)
        chance.shuffle(outcomes)
        # As two replicas would, which own different partitions.
        await asyncio.gather(*(rig.hear(outcomes[at : at + 3]) for at in range(0, len(outcomes), 3)))
        streaks = [len(streak) >= threshold for streak in history.split("s")]
        kinds = await rig.kinds(name)
        assert (kinds.count("run_failed"), kinds.count("run_recovered")) == (sum(streaks), sum(streaks[:-1]))
        await rig.settled()
        assert len(rig.mails(name)) == any(streaks)


async def test_successes_and_runs_that_did_not_happen_cost_no_query(rig):
    name = await rig.add()
    await rig.stop_background()
    statuses = ("succeeded", "skipped", "missed", "refused")
    quiet = [Outcome(run=ids.fresh(), definition=rig.id(name), status=one, at=rig.now()) for one in statuses]
    with rig.counting() as statements:
        await rig.hear(quiet * 1000)
    assert statements == []
    # A cancelled run may have had an approval, whose approver is told.
    with rig.counting() as statements:
        await rig.hear([quiet[0].model_copy(update={"status": "cancelled"})] * 1000)
    assert len(statements) == 1


async def test_10000_failures_cost_a_few_queries_for_each_batch(rig):
    name = await rig.add()
    outcomes = await rig.end(name, "f" * 10_000, tell=False)
    await rig.stop_background()
    with rig.counting() as statements:
        await rig.hear(outcomes)
    assert 0 < len(statements) < 400
    assert await rig.kinds(name) == ["run_failed"]


async def test_mail_that_the_cap_held_back_goes_when_it_lifts_if_still_failing(rig):
    broken, mended, abandoned = names = [await rig.add() for _ in range(3)]
    for name in names:
        await rig.end(name, "fsf")
    await rig.settled()
    await rig.end(mended, "s", tell=False)
    await rig.execute(
        update(failure_queue).where(failure_queue.c.automation == abandoned).values(status="abandoned")
    )
    await rig.advance(DAY - 60)
    assert [len(rig.mails(name)) for name in names] == [1, 1, 1]
    await rig.advance(120)
    assert [len(rig.mails(name)) for name in names] == [2, 1, 1]
    assert "held back" in rig.mails(broken)[1].get_content()
    assert await rig.execute(select(pending_alerts)) == []


async def test_the_day_counts_from_the_delivery_when_the_mail_server_was_down(rig):
    name = await rig.add()
    rig.mail.script = ["451 later"] * 1000
    await rig.end(name, "fs")
    await rig.advance(2 * DAY)
    await rig.end(name, "f")
    await rig.advance(3600)
    rig.mail.script = []
    await rig.advance(3600)
    assert len(rig.mails(name)) == 1
    await rig.advance(DAY + 1)
    assert len(rig.mails(name)) == 2


async def test_a_mail_that_is_refused_does_not_use_up_the_days_mail(rig):
    name = await rig.add()
    rig.mail.script = ["554 looks like spam"]
    await rig.end(name, "fs")
    await rig.settled()
    (failure,) = await rig.end(name, "f")
    await rig.advance(60)
    (mail,) = rig.mails(name)
    assert failure.run in mail.get_content()


async def test_only_a_recipient_who_was_deferred_gets_the_repeat(rig):
    deferred = {"late@example.com"}

    async def rcpt(server, session, envelope, address, options):
        if address in deferred:
            return "450 greylisted"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    rig.mail.handle_RCPT = rcpt
    await rig.route(email=["ops@example.com", "late@EXAMPLE.com"])
    await rig.end(await rig.add(), "f")
    await rig.settled()
    deferred.clear()
    await rig.advance(60)
    assert [to for to, _ in rig.mail.received] == [["ops@example.com"], ["late@example.com"]]
    assert len({mail["Message-ID"] for _, mail in rig.mail.received}) == 1


async def test_a_replay_adds_nothing_after_pruning_or_a_lower_threshold(rig):
    name, patient = await rig.add(), await rig.add(alerts={"after_failures": 3})
    heard = [*await rig.end(name, "ffsf"), *await rig.end(patient, "ffs"), rig.refusal(name, "a.test")]
    pause = Notice(id=ids.fresh(), kind="auto_paused", definition=rig.id(name), at=rig.now(), detail="")
    await rig.hear(heard, pause)
    await rig.add(patient)
    before = await rig.kinds()
    await rig.hear(heard, pause)
    assert await rig.kinds() == before and len(before) == 5
    await rig.advance(40 * DAY)
    await pruning.prune(rig.store, rig.now(), history_days=90, topic_days=14)
    assert await rig.execute(select(alerted)) == []
    assert len(await rig.execute(select(incidents))) == 1
    await rig.hear(heard, pause)
    await rig.end(name, "f")
    assert await rig.kinds() == before
    await pruning.prune(rig.store, rig.now(), history_days=30, topic_days=14)
    assert await rig.kinds() == [] and len(await rig.execute(select(failure_queue))) == 1


async def test_an_alert_names_the_next_slot_in_the_schedules_zone(rig):
    name = await rig.add(trigger={"schedule": {"cron": "15 9 * * *", "timezone": "Asia/Tokyo"}})
    await rig.end(name, "f")
    assert (await rig.texts(name))[0].count("09:15:00 Asia/Tokyo") >= 1


async def test_our_own_fault_is_owned_in_place_of_the_error(rig):
    name = await rig.add()
    await rig.end(name, "f", ours=True)
    (text,) = await rig.texts(name)
    assert "Firelane's" in text and "Part of the work" in text and "It broke" not in text


async def test_what_is_routed_of_a_private_project_is_the_name_and_the_link(rig, sink):
    slack, hook = sink.target(), sink.target()
    webhook = {"url": hook.url, "secret": await rig.secret("key")}
    await rig.route(email="ops@example.com", slack={"secret": await rig.secret(slack.url)}, webhook=webhook)
    name = await rig.add(project="private")
    await rig.end(name, "f")
    await rig.settled()
    for text in (rig.mails(name)[0].get_content(), *(one.requests[0].body.decode() for one in (slack, hook))):
        assert f"/automations/{name}" in text and "It broke" not in text
    assert "It broke" in (await rig.texts(name))[0]


async def test_the_creator_is_mailed_and_every_admin_is_notified(rig):
    creator, _, _ = [await rig.user(*who) for who in (("ann", "member"), ("bo", "admin"), ("cy", "member"))]
    name = await rig.add(by=creator)
    await rig.end(name, "f")
    await rig.settled()
    assert await rig.readers() == ["admin", "ann", "bo"]
    assert [to for to, _ in rig.mail.received] == [["ann@example.com"]]


async def test_a_muted_kind_leaves_its_channel_and_stays_in_the_inbox(rig, sink):
    slack = sink.target()
    mute = {"email": ["run_failed"], "slack": ["run_recovered"]}
    await rig.route(slack={"secret": await rig.secret(slack.url)}, mute=mute)
    name = await rig.add()
    await rig.end(name, "fs")
    await rig.settled()
    assert (len(slack.requests), rig.mails(name)) == (1, [])
    assert await rig.kinds(name) == ["run_failed", "run_recovered"]


async def test_a_failing_channel_is_told_once_and_in_the_inbox_alone(rig, sink):
    slack = sink.target(status=404)
    await rig.route(slack={"secret": await rig.secret(slack.url)})
    await rig.end(await rig.add(), "f")
    await rig.settled()
    await rig.advance(1000)
    slack.status = 200
    await rig.advance(1000)
    assert await rig.kinds() == ["run_failed", "channel_failing"]
    assert len({request.body for request in slack.requests}) == 1 and len(slack.requests) >= 3
    assert len(rig.mail.received) == 1 and await rig.execute(select(pending_alerts)) == []


async def test_the_inbox_says_when_no_mail_server_is_configured(tmp_path):
    async with Rig(tmp_path, None, None) as rig:
        name = await rig.add()
        await rig.end(name, "f")
        assert "FIRELANE_SMTP_URL" in (await rig.texts(name))[0]
        assert await rig.execute(select(pending_alerts)) == []


async def test_refused_senders_are_summed_once_a_day_and_leave_the_failures_mail(rig):
    name, silenced = await rig.add(), await rig.add(alerts={"sender_refused": False})
    await rig.refuse(silenced, "a.test")
    for domain, wait in (("first.test", 3600), ("b.test", 60), ("b.test", DAY - 3000), ("c.test", 0)):
        await rig.refuse(name, domain)
        await rig.advance(wait)
    _, second = await rig.texts(name)
    assert "3 minutes, from: b.test, c.test." in second and await rig.kinds(silenced) == []
    await rig.end(name, "f")
    await rig.settled()
    assert len(rig.mails(name)) == 3


@pytest.mark.parametrize("step", [1, -1])
async def test_a_mailbox_outage_and_its_end_are_told_in_either_order(rig, step):
    name = await rig.add()
    kinds = ["mailbox_unhealthy", "mailbox_recovered", "mailbox_unhealthy"]
    notices = [
        Notice(id=ids.fresh(), kind=kind, definition=rig.id(name), at=rig.now() + at, detail="No answer")
        for at, kind in enumerate(kinds)
    ]
    for notice in notices[::step] * 2:
        await rig.hear([], notice)
    assert await rig.kinds(name) == kinds


async def test_a_thousand_dead_letters_give_one_alert_and_rejecting_them_again_none(rig):
    def letters(offsets, at):
        records = (Record(topics.FIRES, 0, offset, at, None, b"?") for offset in offsets)
        return [dead_letter(Rejected(record, "Not an event"), "runner", False) for record in records]

    published = time.time()
    await rig.publish(*letters(range(1000), published), Message("dead-letters", b"no headers"))
    await rig.advance(2 * DAY)
    await rig.publish(*letters(range(1000), published))
    assert await rig.kinds() == ["dead_letters"] and len(rig.mail.to(ADMIN)) == 1
    await rig.publish(Message(topics.RUNS, b"unreadable"))
    await until(rig.kinds, ["dead_letters"] * 2)


async def test_silence_counts_only_while_active_and_outlasts_a_short_history(rig):
    name, paused = await rig.add(expect_every="7d"), await rig.add(expect_every="1h")
    await rig.move(paused, "pause")
    sentinel = await rig.add(expect_every="5d")
    await rig.advance(4 * DAY)
    await rig.refuse(sentinel, "a.test", tell=False)
    await rig.fire(name)
    await rig.advance(DAY + 1)
    await until(lambda: rig.kinds(sentinel), ["silence"])
    await rig.execute(runs.delete())
    await rig.fire(sentinel)
    await rig.advance(3 * DAY)
    await until(lambda: rig.kinds(sentinel), ["silence", "silence_ended"])
    assert await rig.kinds(name) == []
    await rig.advance(3 * DAY)
    await until(lambda: rig.kinds(name), ["silence"])
    assert await rig.kinds(paused) == []


def told(rig, kind, **to):
    return Told(id=ids.fresh(), kind=kind, at=rig.now(), title="A\nB", detail="More\0", path="/there", **to)


def mailed(rig):
    return sorted(address for to, _ in rig.mail.received for address in to)


async def test_a_message_reaches_each_person_named_once_whatever_the_routes_and_the_cap(rig, sink):
    slack, name = sink.target(), await rig.add(project="private")
    await rig.route(email="ops@example.com", slack={"secret": await rig.secret(slack.url)})
    ann, gone = [await rig.user(who, "member", ["private"]) for who in ("ann", "gone")]
    outsider, invited = await rig.user("out", "member"), await rig.user("invited", "admin")
    await rig.execute(update(users).where(users.c.id == invited.id).values(joined_at=None))
    await rig.disable(gone.id)
    about = {"definition": rig.id(name), "people": [ann.id, gone.id, outsider.id]}
    messages = [
        told(rig, "table_failing", maintainers_of="private", admins=True, **about),
        told(rig, "approval_requested", **about),
    ]
    rig.mail.script = ["451 later"]
    await rig.hear([], *messages, *messages)
    await rig.advance(60)
    await rig.user("later", "member", ["private"])
    await rig.hear([], *messages)
    await rig.settled()
    assert await rig.readers() == ["admin", "ann", "ann", "out"]
    assert mailed(rig) == [ADMIN, "ann@example.com", "ann@example.com", "out@example.com"]
    for to, mail in rig.mail.received:
        assert len(to) == 1 and mail["Subject"] == "[Firelane] A B"
        assert mail.get_content().count("http") == 1 and "/there" in mail.get_content()
    assert [await rig.unread(one) for one in (ann, dataclasses.replace(ann, reads=frozenset()))] == [2, 1]
    (posted,) = slack.requests
    assert b"/there" in posted.body and b"More" not in posted.body


async def test_mail_goes_only_to_who_may_have_it_when_it_is_sent_and_somebody_stands_in(rig):
    await rig.add(project="private")
    ann, bo = [await rig.user(who, "member", ["private"]) for who in ("ann", "bo")]
    first, second = [await rig.add(project="private", by=ann) for _ in range(2)]
    rig.mail.script = ["451 later"] * 100
    await rig.end(first, "f")
    await rig.hear([], told(rig, "table_failing", people=[ann.id], definition=rig.id(first)))
    await rig.settled()
    await rig.execute(delete(project_people).where(project_people.c.user_id == ann.id))
    rig.mail.script = []
    await rig.advance(60)
    assert mailed(rig) == [ADMIN, "bo@example.com"] and await rig.execute(select(pending_alerts)) == []
    await rig.disable(bo.id)
    await rig.end(second, "f")
    await rig.hear([], told(rig, "connection_unauthorized", people=[bo.id]))
    await rig.settled()
    assert mailed(rig) == [ADMIN] * 3 + ["bo@example.com"]
    assert await rig.readers() == ["admin"] * 3 + ["ann"] * 2


async def test_an_auto_pause_is_mailed_on_the_day_of_the_failure_that_caused_it(rig):
    name = await rig.add()
    pause = Notice(id=ids.fresh(), kind="auto_paused", definition=rig.id(name), at=rig.now(), detail="")
    await rig.hear(await rig.end(name, "f", tell=False), pause)

    async def subjects():
        return sorted(mail["Subject"].rpartition(name)[2] for mail in rig.mails(name))

    await until(subjects, [" failed", " was paused"])


async def test_an_agent_started_directly_tells_who_started_it(rig):
    ann = await rig.user("ann", "member")
    await rig.apply({"agents": {"clerk": {"instructions": "File it"}}})
    ((agent,),) = await rig.execute(select(definitions.c.id).where(definitions.c.kind == "agent"))
    run = ids.fresh()
    await rig.fire(None, id=run, definition_id=agent, started_by=ann.name)
    await rig.hear([Outcome(run=run, definition=agent, status="failed", at=rig.now(), incident=run)])
    await rig.settled()
    assert await rig.readers() == ["ann"] and mailed(rig) == ["ann@example.com"]
    assert await rig.execute(select(*failure_queue.c["agent", "title"])) == [("clerk", "Agent clerk failed")]
