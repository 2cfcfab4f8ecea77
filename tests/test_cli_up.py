"""`firelane up FILE...`, its banner, and how other commands find it."""

import os
import shutil
import time

import pytest

from tests.cli_calls import Shell, curl_in, out, parsed, paste, refusal
from tests.harness import Sink, eventually
from tests.servers import free_port

HELLO = """
automations:
  hello:
    trigger: {webhook: {}}
    steps: [{log: "Hello {{webhook.name}}"}]
  yearly:
    trigger: {schedule: {cron: "0 0 1 1 *"}}
    steps: [{log: Happy new year}]
"""


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "hello.yaml").write_text(HELLO)
    return Shell(tmp_path)


def test_the_first_banner_has_a_curl_and_the_next_has_no_credential(shell):
    with shell.up("hello.yaml") as up:
        banner = up.stdout.read_text()
        assert "-01-01T00:00:00Z" in banner and "/hooks/" not in banner and "whsec_" not in banner
        assert (set_aside := shell.folder / ".firelane/new-webhooks").stat().st_mode & 0o777 == 0o600
        for program in filter(shutil.which, ("sh", "bash", "zsh")):
            id = paste(curl_in(banner), program)["executionId"]
            assert "Hello Ada" in out(shell.cli("runs", id, "--follow", cwd="/"))
        token = (shell.folder / ".firelane/admin-token").read_text().strip()
        assert token not in banner and ".firelane/admin-token" in banner
        assert len(up.stderr.read_text().splitlines()) <= 1

        # The time is read when it is pasted: a clock that is ten minutes slow then is refused.
        (slow := shell.folder / "date").write_text(f"#!/bin/sh\necho {int(time.time()) - 600}\n")
        slow.chmod(0o755)
        assert not paste(curl_in(banner), env={"PATH": f"{shell.folder}:{os.environ['PATH']}"}).get("success")
    assert (up.returncode, list(shell.folder.glob("state/firelane/*"))) == (0, [])
    assert not set_aside.exists()

    with shell.up("hello.yaml") as up:
        banner = up.stdout.read_text()
        assert "/hooks/" not in banner and "whsec_" not in banner and "rotate-secret hello" in banner
        assert """echo '{"name": "Ada"}' | firelane send hello - --wait""" in banner
        assert "Hello Ada" in out(shell.cli("send", "hello", "-", "--wait", input='{"name": "Ada"}'))


@pytest.mark.parametrize(
    ("flags", "public", "shown"),
    [
        ([], True, set()),
        ([], False, {"/setup/"}),
        (["--show-secrets"], True, {"whsec_", "/hooks/", "/setup/"}),
        (["--hide-secrets"], False, set()),
    ],
)
def test_credentials_stay_out_of_captured_output(shell, flags, public, shown):
    env = {"FIRELANE_ADMIN_TOKEN": (token := "t" * 40)}
    env |= {"FIRELANE_PUBLIC_URL": "https://firelane.example.com"} if public else {}
    with shell.up("hello.yaml", *flags, env=env) as up:
        eventually(lambda: "admin's password" in up.stdout.read_text())
        written = up.stdout.read_text() + up.stderr.read_text()
    assert {mark for mark in ("whsec_", "/hooks/", "/setup/") if mark in written} == shown
    assert token not in written and "FIRELANE_ADMIN_TOKEN" in written


def test_an_invalid_file_starts_nothing(shell):
    (shell.folder / "hello.yaml").write_text(HELLO.replace("steps", "stesp", 1))
    result = shell.cli("up", "hello.yaml", "--port", free_port(), "--smtp-port", free_port())
    assert refusal(result).startswith("hello.yaml:5:")
    assert not (shell.folder / ".firelane").exists()


def test_a_file_that_the_api_refuses_ends_up(shell):
    (shell.folder / "hello.yaml").write_text(HELLO + "  third: {trigger: {manual: {}}, workflow: absent}\n")
    result = shell.cli("up", "hello.yaml", "--port", free_port(), "--smtp-port", free_port())
    assert refusal(result).startswith("hello.yaml:9:") and result.stdout == ""


def test_commands_choose_among_several_and_pass_over_the_dead(shell):
    first, second = shell.folder / "first/below", shell.folder / "second"
    first.mkdir(parents=True)
    second.mkdir()
    with shell.up("../hello.yaml", cwd=first.parent) as one, shell.up(cwd=second) as other:
        assert {file.stat().st_mode & 0o777 for file in shell.folder.glob("state/firelane/*")} == {0o600}
        assert len(parsed(shell.cli("list", "--json", cwd=first))) == 2
        assert parsed(shell.cli("list", "--json", cwd=second)) == []
        assert parsed(shell.cli("list", "--json", cwd=first, env={"FIRELANE_URL": other.url + "/"})) == []
        message = refusal(shell.cli("list"))
        assert one.url in message and other.url in message

        with Sink() as sink:
            stranger = sink.target(status=401)
            refusal(shell.cli("list", env={"FIRELANE_URL": stranger.url}))
            assert "authorization" not in stranger.requests[0].headers

        other.kill()
        other.wait()
        assert len(parsed(shell.cli("list", "--json"))) == 2
        message = refusal(shell.cli("list", cwd=second))
        assert "of this folder is not running" in message and one.url in message
        assert f"No up is running on {second}" in shell.cli("doctor", cwd=second).stdout
        assert len(list(shell.folder.glob("state/firelane/*"))) == 1
