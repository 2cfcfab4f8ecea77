"""Following a folder on Dovecot, through faults."""

import asyncio
import os
import re
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from firelane_contracts import ids, topics
from firelane_ingest_email.reading import MailReader
from firelane_platform.bus.sqlite import SqliteBus
from firelane_platform.coordination.redis import RedisCoordination
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.egress.dialing import trusting
from firelane_platform.oauth import AccessTokens
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings
from tests.bus_probes import read_all, running, until
from tests.mailbox_rig import Rig, TokenServer, mail
from tests.servers.dovecot import PASSWORD, Dovecot
from tests.servers.imap_relay import ImapRelay

THREE = ["one", "two", "three"]


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
async def rig(dovecot, tmp_path):
    database = SqliteDatabase(tmp_path / "bus.db")
    bus = SqliteBus(database, Settings())
    await bus.create_topics(topics.COMPACTED_BY_NAME)
    yield Rig(dovecot, bus, tmp_path / "blobs")
    await bus.close()
    await database.close()


@pytest.fixture
async def relay(rig):
    async with ImapRelay(rig.dovecot) as relay:
        rig.define(port=relay.port, poll="1s", timeout="1s")
        yield relay


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def downloads(command, uid):
    asked = re.search(rb"UID FETCH ([\d,]+) \(BODY\.PEEK\[\]", command)
    return bool(asked) and str(uid).encode() in asked[1].split(b",")


async def test_only_mail_since_activation_fires_even_before_the_first_connection(rig):
    await rig.deliver(mail("old"), arrived=ago(seconds=2))
    rig.activate()
    await rig.deliver(mail("one"))
    async with rig.replica():
        await rig.ran("one")
        await rig.deliver(mail("two"))
        assert await rig.ran("two") == ["one", "two"]
    assert len(await rig.fires()) == 2
    with rig.dovecot.client(rig.username) as client:
        client.select_folder("INBOX")
        assert client.search("SEEN") == []


async def test_three_mails_give_three_runs_when_the_second_fetch_fails_once(rig, relay):
    faults = [b"NO [UNAVAILABLE] Try later"]
    relay.intercept = lambda command: downloads(command, 2) and faults and faults.pop()
    rig.activate()
    await rig.deliver(*map(mail, THREE))
    async with rig.replica():
        assert await rig.ran("three") == THREE
    assert not faults
    assert await rig.notices() == []


async def test_three_mails_give_three_runs_when_the_server_goes_mute_and_returns(rig, relay):
    rig.activate()
    await rig.deliver(mail("one"))
    async with rig.replica():
        await rig.ran("one")
        relay.mute = True
        await rig.deliver(mail("two"), mail("three"))
        outage = await rig.becomes(healthy=False, announced=True)
        assert "did not answer in time" in outage.error
    tries = relay.connections
    async with rig.replica():
        await until(lambda: relay.connections > tries + 1)
        relay.mute = False
        assert await rig.ran("three") == THREE
        assert (await rig.becomes(healthy=True)).since > outage.since
    assert [notice.kind for notice in await rig.notices()] == ["mailbox_unhealthy", "mailbox_recovered"]


async def test_three_mails_give_three_runs_after_twenty_reconnects(rig, relay, monkeypatch):
    monkeypatch.setattr("firelane_ingest_email.mailbox.watcher._LONGEST_DELAY", 0.05)
    rig.activate()
    arrivals = dict(zip((0, 9, 19), THREE, strict=True))
    async with rig.replica():
        for drop in range(20):
            await until(lambda: relay.idling)
            relay.drop()
            if drop in arrivals:
                await rig.deliver(mail(arrivals[drop]))
        assert await rig.ran("three") == THREE
        await until(lambda: relay.open_connections == 1)
    assert relay.connections >= 21
    assert len(await rig.fires()) == 3


@pytest.mark.parametrize("dates_survive", [True, False])
async def test_new_mail_runs_after_a_uidvalidity_change_and_old_mail_does_not(rig, dates_survive):
    hop = f"by mx.example.com; {format_datetime(ago(days=3))}"
    await rig.deliver(mail("old", Received=hop), mail("older", Received=hop), arrived=ago(days=3))
    rig.activate()
    async with rig.replica():
        await rig.deliver(mail("one"))
        await rig.ran("one")
    before = (await rig.state()).cursor
    await rig.deliver(mail("two"))
    first, *others = rig.dovecot.files(rig.username)
    first.unlink()
    for file in () if dates_survive else others:
        os.utime(file)
    rig.dovecot.renumber(rig.username)
    async with rig.replica():
        await rig.ran("two")
        await rig.deliver(mail("three"))
        assert await rig.ran("three") == THREE
    assert (await rig.state()).cursor.numbering != before.numbering


async def test_a_folder_that_is_replaced_while_watched_goes_on_firing(rig):
    folder = 'Fakturor 請求書 & "kvitton"'
    with rig.dovecot.client(rig.username) as client:
        client.create_folder(folder)
        rig.define(poll="1s")
        rig.activate(folder=folder)
        async with rig.replica():
            await rig.deliver(mail("elsewhere"))
            await rig.deliver(mail("one"), mail("two"), folder=folder)
            await rig.ran("two")
            client.delete_folder(folder)
            await rig.becomes(healthy=False)
            client.create_folder(folder)
            await rig.deliver(mail("three"), folder=folder)
            assert await rig.ran("three") == THREE


async def test_a_mail_that_the_server_withholds_lets_later_ones_pass_and_is_not_lost(rig, relay):
    relay.intercept = lambda command: downloads(command, 2) and b"OK Nothing to see"
    rig.activate()
    await rig.deliver(*map(mail, THREE))
    async with rig.replica():
        assert await rig.ran("three") == ["one", "three"]
        assert "UID 2" in (await rig.becomes(healthy=False)).error
    relay.intercept = lambda command: None
    async with rig.replica():
        assert await rig.ran("two") == ["one", "three", "two"]
        await rig.becomes(healthy=True)
    assert (await rig.state()).cursor.owed == []


async def test_the_cursor_waits_until_the_fire_is_durable(rig, monkeypatch):
    publish, refused = rig.bus.publish, []

    async def failing(messages):
        if any(message.topic == topics.FIRES for message in messages):
            refused.append(messages)
            raise Unavailable("The disk is full")
        await publish(messages)

    rig.activate()
    await rig.deliver(mail("one"))
    with monkeypatch.context() as patch:
        patch.setattr(rig.bus, "publish", failing)
        async with rig.replica():
            await until(lambda: len(refused) > 1)
    assert (await rig.state()).cursor.uid == 0
    async with rig.replica():
        assert await rig.ran("one") == ["one"]


async def test_a_backlog_fires_in_order_with_few_round_trips(rig, relay):
    rig.define(port=relay.port)
    rig.activate()
    subjects = [f"mail {number}" for number in range(250)]
    await rig.deliver(*map(mail, subjects))
    async with rig.replica():
        assert await rig.ran(subjects[-1]) == subjects
    assert len(relay.commands) < 25


async def test_a_copy_runs_once_and_another_mail_with_its_message_id_runs_too(rig):
    rig.activate()
    first, second = (mail("same", text=text, Message_ID="<same@example.org>") for text in "ab")
    await rig.deliver(first, first, second, mail("last"))
    async with rig.replica():
        assert await rig.ran("last") == ["same", "same", "last"]


async def test_mail_from_a_pause_or_moved_in_from_the_past_does_not_fire(rig, relay):
    rig.activate()
    async with rig.replica():
        await rig.deliver(mail("one"))
        await rig.ran("one")
        rig.activate(status="paused")
        await until(lambda: relay.open_connections == 0)
        await rig.deliver(mail("during the pause"))
        await asyncio.sleep(1.01 - time.time() % 1)
        rig.activate()
        await rig.deliver(mail("two"))
        await rig.ran("two")
        await rig.deliver(mail("archived"), arrived=ago(hours=1))
        await rig.deliver(mail("from a slow clock"), arrived=ago(minutes=2))
        assert await rig.ran("from a slow clock") == ["one", "two", "from a slow clock"]
    assert [(one.status, one.reason) for one in await rig.refusals()] == [("skipped", "old_mail")]


async def test_filtered_mail_is_explained_without_its_body(rig, relay):
    everything = ids.fresh()
    rig.define(port=relay.port)
    rig.activate(senders=["Example.org"], subject_contains=["faktura", "INVOICE"], attachments_only=True)
    rig.activate(everything, folder="inbox")
    await rig.deliver(
        mail("Invoice 1", sender='"ann@example.org" <eve@mail.example.org>', attachment=b"%PDF"),
        mail("Lunch", attachment=b"%PDF"),
        mail("Invoice 2"),
        mail("Invoice 3", attachment=b"%PDF"),
    )
    async with rig.replica():
        assert await rig.ran("Invoice 3") == ["Invoice 3"]
        assert len(await rig.ran("Invoice 3", everything)) == 4
    refusals = await rig.refusals()
    assert {(one.status, one.reason) for one in refusals} == {("skipped", "filtered")}
    for refusal, cause in zip(refusals, ("senders", "subject_contains", "no attachment"), strict=True):
        assert cause in refusal.detail
    assert not any(fire.body or fire.blobs for fire in await rig.fires() if fire.refusal)
    assert relay.connections == 1


async def test_a_large_or_unreadable_mail_hurts_only_itself(rig, relay):
    class Fragile(MailReader):
        async def read(self, raw):
            if b"poison" in raw:
                raise RecursionError
            return await super().read(raw)

    rig.define(port=relay.port, max_size="10KB")
    rig.activate()
    await rig.deliver(mail("large", attachment=bytes(20_000)), mail("poison"), b"\xff\xfe:\r\n", mail("last"))
    async with rig.replica(Fragile(rig.blobs)):
        assert await rig.ran("last") == ["", "last"]
    large, poison = await rig.refusals()
    assert (large.status, large.reason, poison.reason) == ("refused", "too_large", "bad_payload")
    assert "'large'" in large.detail and "10KB" in large.detail
    assert not any(downloads(command, 1) for command in relay.commands)


async def test_polling_finds_mail_when_idle_is_refused_or_announces_nothing(rig, relay):
    relay.rewrite = lambda answer: answer.replace(b"EXISTS", b"RECENT") if relay.idling else answer
    rig.activate()
    async with rig.replica():
        await until(lambda: relay.idling)
        await rig.deliver(mail("one"))
        await rig.ran("one")
        relay.intercept = lambda command: command.endswith(b" IDLE\r\n") and b"NO Not today"
        await until(lambda: relay.idling)
        await rig.deliver(mail("two"))
        await rig.ran("two")
        await rig.deliver(mail("three"))
        assert await rig.ran("three") == THREE
    assert relay.connections == 1


@pytest.mark.parametrize("go_ahead", [b"* 1 EXISTS\r\n+ idling\r\n", b"+ idling\r\n* 1 EXISTS\r\n"])
async def test_an_announcement_beside_the_go_ahead_for_idle_is_heard(rig, relay, go_ahead):
    once = [go_ahead]
    relay.rewrite = lambda answer: once.pop() if once and answer.startswith(b"+ idling") else answer
    rig.define(port=relay.port, poll="25m")
    rig.activate()
    async with rig.replica():
        await until(lambda: sum(b"EXAMINE" in command for command in relay.commands) == 2, 20)
    assert relay.connections == 1


async def test_stopping_ends_the_thread_that_waits_in_idle(rig, relay):
    rig.define(port=relay.port, poll="25m", timeout="25m")
    rig.activate()
    async with rig.replica():
        await until(lambda: relay.idling)
        relay.mute = True
    await until(lambda: "imap" not in [thread.name for thread in threading.enumerate()], 20)


async def test_one_replica_watches_and_another_takes_over(rig, relay, redis):
    rig.define(port=relay.port)
    first, second = (RedisCoordination(redis.url, rig.id) for _ in range(2))
    rig.activate()
    leader = rig.replica(coordination=first)
    await leader.__aenter__()
    await until(lambda: relay.idling)
    async with rig.replica(coordination=second):
        await rig.deliver(mail("one"))
        await rig.ran("one")
        await until(lambda: relay.idling)
        assert relay.connections == 1
        await leader.__aexit__(None, None, None)
        await rig.deliver(mail("two"))
        await rig.ran("two")
    assert len(await rig.fires()) == 2
    await asyncio.gather(first.close(), second.close())


@pytest.mark.parametrize("password", ['pässwörd "ö"', 'quote"and\\slash', PASSWORD + "\n"])
async def test_a_changed_password_is_used_without_waiting_for_a_retry(rig, password):
    rig.dovecot.add_password(rig.username, password.strip())
    rig.set_secret("password", "not-the-password")
    rig.activate()
    async with rig.replica():
        assert "refused the sign-in" in (await rig.becomes(healthy=False)).error
        rig.set_secret("password", password)
        await rig.becomes(healthy=True)


async def test_a_password_that_the_server_repeats_is_masked(rig, relay, caplog):
    rig.set_secret("password", f'"{PASSWORD}\\')
    relay.intercept = lambda command: b" LOGIN " in command and b"BAD Cannot parse " + command.strip()
    rig.activate()
    async with rig.replica():
        error = (await rig.becomes(healthy=False)).error
    assert "Cannot parse" in error
    assert PASSWORD not in error + caplog.text


async def test_starttls_works_and_is_never_skipped(rig, relay):
    rig.define(port=rig.dovecot.starttls_port, tls="starttls")
    rig.activate()
    heard = []

    async def plain(reader, writer):
        writer.write(b"* OK Ready\r\n")
        while line := await reader.readline():
            heard.append(line)
            writer.write(b"* CAPABILITY IMAP4rev1\r\n" + line.split()[0] + b" OK Done\r\n")
        writer.close()

    async with rig.replica(), await asyncio.start_server(plain, "127.0.0.1", 0) as server:
        await rig.becomes(healthy=True)
        rig.define(port=server.sockets[0].getsockname()[1], tls="starttls")
        assert "STARTTLS" in (await rig.becomes(healthy=False)).error
    assert not any(b"LOGIN" in line for line in heard)


@pytest.mark.parametrize("starttls", [False, True])
@pytest.mark.parametrize("fault", [{"ca": None}, {"host": "localhost"}])
async def test_an_untrusted_or_misnamed_certificate_is_rejected(rig, fault, starttls):
    rig.define(**fault, **({"port": rig.dovecot.starttls_port, "tls": "starttls"} if starttls else {}))
    rig.activate()
    async with rig.replica():
        assert "certificate" in (await rig.becomes(healthy=False)).error


async def test_a_private_host_is_not_dialled_unless_allowed(rig, relay):
    rig.activate()
    async with rig.replica(allow=()):
        assert "FIRELANE_EGRESS_ALLOW" in (await rig.becomes(healthy=False)).error
    assert relay.connections == 0


async def test_a_missing_folder_or_secret_is_named(rig):
    rig.activate(folder="Invoices")
    async with rig.replica():
        assert "Invoices" in (await rig.becomes(healthy=False)).error
        rig.define(secret="unset")
        await rig.becomes(error="The mailbox 'support' needs the secret 'unset', which is not set")


@pytest.fixture
def provider(rig):
    with TokenServer(rig.dovecot) as provider:
        rig.set_secret("refresh", provider.refresh_token)
        rig.define(
            secret=None, oauth={"token_url": provider.url, "client_id": "app", "refresh_token": "refresh"}
        )
        yield provider


async def test_a_rejected_token_is_replaced_and_a_rotated_refresh_token_survives_a_restart(rig, provider):
    provider.access_tokens = ["revoked-token"]
    rig.activate()
    async with rig.replica():
        await rig.deliver(mail("one"))
        await rig.ran("one")
    async with rig.replica():
        await rig.deliver(mail("two"))
        await rig.ran("two")
    assert provider.granted == 2
    kept = b"".join(record.value for record in await read_all(rig.bus, topics.MAILBOXES))
    assert PASSWORD.encode() not in kept and provider.refresh_token.encode() not in kept


async def test_processes_take_turns_with_a_refresh_token_that_works_once(rig, provider):
    provider.expires_in = 0
    fields = {"client_id": "app", "refresh_token": provider.refresh_token}
    processes = [AccessTokens(rig.parts(), topics.MAILBOXES) for _ in range(3)]
    tls = trusting(rig.dovecot.ca)
    tokens = await asyncio.gather(*(one.get(provider.url, fields, tls) for one in processes * 2))
    assert tokens == [PASSWORD] * 6
    assert provider.granted == 6


async def test_a_caller_that_gives_up_does_not_lose_the_new_refresh_token(rig, provider):
    fields, tls = {"client_id": "app", "refresh_token": provider.refresh_token}, trusting(rig.dovecot.ca)
    provider.may_answer.clear()
    async with running(AccessTokens(rig.parts(), topics.MAILBOXES).get(provider.url, fields, tls)):
        await until(lambda: provider.granted)
    provider.may_answer.set()
    assert await AccessTokens(rig.parts(), topics.MAILBOXES).get(provider.url, fields, tls) == PASSWORD


async def test_a_void_refresh_token_is_explained_and_not_quoted(rig, provider):
    rig.set_secret("refresh", "void-refresh-token")
    rig.activate()
    async with rig.replica():
        error = (await rig.becomes(healthy=False)).error
    assert error == "The OAuth token URL answered 400 invalid_grant. Store a new refresh token."


async def test_a_private_token_url_is_not_called_unless_allowed(rig, provider):
    rig.activate()
    async with rig.replica(allow=()):
        assert "FIRELANE_EGRESS_ALLOW" in (await rig.becomes(healthy=False)).error
    assert provider.granted == 0
