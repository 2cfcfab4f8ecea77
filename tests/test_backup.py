import io
import shutil
import tarfile
import uuid

import pytest

from firelane_platform.bus import Message
from firelane_platform.vault import Vault
from tests.harness import Deployment
from tests.harness.client import ok
from tests.on_call_tools import answered, call, publish, said

EMBEDDED = pytest.mark.only("embedded", because="Only up has a data folder")


def guarded(firelane, sink):
    """Returns a check that a webhook's URL, its minted secret and a stored secret all still work."""
    target, secret = sink.target(), firelane.add_secret("hunter2")
    name = firelane.add([call(target, headers={"x-key": f"{{{{secrets.{secret}}}}}"})])

    def works():
        assert firelane.automation(name)["webhook_url"] == firelane.webhook_urls[name]
        firelane.wait_run(firelane.fire(name, {"n": 1}), "succeeded")
        assert target.requests.pop().headers["x-key"] == "hunter2"

    return works


@EMBEDDED
def test_a_backup_of_a_running_up_brings_everything_back(deploy, sink, tmp_path):
    firelane, file, target = deploy(), tmp_path / "backup.tar.gz", sink.target()
    works = guarded(firelane, sink)
    works()
    name = firelane.add([{"wait_for_event": {"event": "go", "timeout": "1h"}}, call(target)])
    waiting = firelane.wait_run(firelane.fire(name, {"n": 5, "large": "x" * 300_000}), "waiting")["id"]
    history = firelane.runs()

    told = said(firelane, "backup", file)
    assert "1 blob " in told and "holds the secret key" in told
    assert file.stat().st_mode & 0o777 == 0o600
    assert "--force" in said(firelane, "backup", file, status=1)
    assert "there is no folder" in said(firelane, "backup", file.parent / "absent" / "backup", status=1)
    assert "is using" in said(firelane, "restore", file, "--data", firelane.data, status=1)
    firelane.kill()
    assert "not empty" in said(firelane, "restore", file, "--data", firelane.data, status=1)
    shutil.rmtree(firelane.data)
    said(firelane, "restore", file, "--data", firelane.data)
    assert (firelane.data / "secret-key").stat().st_mode & 0o777 == 0o600
    firelane.start()

    assert firelane.runs() == history
    works()
    ok(firelane.api.post("/events", json={"name": "go"}))
    firelane.wait_run(waiting, "succeeded")
    assert [request.json for request in target.requests] == [{"n": 5}]


@pytest.mark.parametrize(
    ("name", "kind", "cut", "cause"),
    [
        ("../outside", tarfile.REGTYPE, 0, "no part of a Firelane backup"),
        ("secret-key", tarfile.SYMTYPE, 0, "no part of a Firelane backup"),
        ("secret-key", tarfile.REGTYPE, 0, "holds no database"),
        ("firelane.db", tarfile.REGTYPE, 6, "ended before"),
    ],
)
def test_restore_refuses_what_is_not_a_whole_backup(tmp_path, name, kind, cut, cause):
    packed, member = io.BytesIO(), tarfile.TarInfo(name)
    member.type, member.linkname = kind, "../outside"
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member)
    (tmp_path / "file").write_bytes(packed.getvalue()[: -cut or None])
    assert cause in said(Deployment(tmp_path), "restore", "file", "--data", "data", status=1)
    assert {path.name for path in tmp_path.rglob("*")} <= {"file", "data", "lock"}


def test_after_resealing_the_old_key_is_not_needed(deploy, sink):
    old, new = uuid.uuid4().hex, uuid.uuid4().hex
    firelane = deploy({"ingest-email": 0, "scheduler": 0, "notifier": 0}, {"FIRELANE_SECRET_KEY": old})
    works = guarded(firelane, sink)
    tokens = f'{{"type": "oauth.tokens", "sealed": "{Vault(old).seal("{}")}"}}'
    publish(firelane, Message("mailboxes", tokens.encode(), "oauth/1"))

    def restart(key, old_keys):
        firelane.kill()
        firelane.env |= {"FIRELANE_SECRET_KEY": key, "FIRELANE_OLD_SECRET_KEYS": old_keys}
        firelane.start()

    echo = sink.target(body=lambda request: request.body)
    ((secret,),) = firelane.sql("SELECT name FROM secrets")
    steps = [
        {"id": "echo", "http": {"url": echo.url, "json": "{{secrets." + secret + "}}"}},
        {"wait_for_event": {"event": "resealed", "timeout": "1h"}},
        {"http": {"url": echo.url, "json": "{{steps.echo.json}}"}},
    ]
    waiting = firelane.act(firelane.add(steps, {"manual": {}}), "run")["run_id"]
    firelane.wait_run(waiting, "waiting")

    restart(new, old)
    works()
    assert answered(firelane, "reseal") == {"secrets": 1, "endpoints": 1, "oauth_tokens": 1, "unreadable": []}
    restart(new, "")
    works()
    ok(firelane.api.post("/events", json={"name": "resealed"}))
    firelane.wait_run(waiting, "succeeded", timeout=40)
    assert echo.requests[0].body == echo.requests[1].body
    assert ok(firelane.api.post("/reseal"))["unreadable"] == []
    firelane.sql("UPDATE secrets SET value = :value", value=Vault(old).seal("lost"))
    assert "the secret secret-" in said(firelane, "reseal", status=1)


@EMBEDDED
def test_the_key_file_of_up_is_rotated(deploy, sink):
    firelane = deploy()
    works, key = guarded(firelane, sink), firelane.data / "secret-key"
    before = key.read_text()
    assert "is using" in said(firelane, "rotate-key", "--data", firelane.data, status=1)
    firelane.stop()
    said(firelane, "rotate-key", "--data", firelane.data)
    after = key.read_text()
    assert after != before

    # As a crash just before the last step leaves it.
    key.rename(firelane.data / "secret-key-next")
    key.write_text(before)
    assert "cut short" in said(firelane, "doctor", "--data", firelane.data, status=1)
    firelane.start()
    works()
    firelane.stop()
    said(firelane, "rotate-key", "--data", firelane.data)
    assert key.read_text() == after
    firelane.start()
    works()


@pytest.mark.only("embedded")
def test_restore_given_an_automations_name_points_to_unarchive(firelane):
    assert "firelane unarchive" in said(firelane, "restore", "orders", status=2)
