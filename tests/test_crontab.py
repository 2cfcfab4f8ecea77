"""`firelane import crontab`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firelane_cli.crontabs import reading
from firelane_cli.crontabs.drafting import Drafts
from firelane_contracts.definitions import Definitions
from tests.cli_calls import fresh, out, parsed, refusal

CRONTAB = """\
SHELL=/bin/bash
MAILTO="ops@example.com"
BASE = https://app.example.com
# m h  dom mon dow   command

# Nightly backup
30 2 * * *  cd /srv && PGPASSWORD=hunter2 ./backup.sh --password hunter2 >> /var/log/backup.log 2>&1
#0 3 * * * mysqldump -phunter2 shop
*/5 * * * *\tcurl -fsS "$BASE/tasks/sweep" > /dev/null 2>&1
CRON_TZ=America/New_York
#Ansible: weekly report
0 9 * jan-jun MON flock -n /tmp/report.lock /usr/bin/python3 /opt/report.py
@daily wget -q -O - 'https://shop.example.com/cron.php?key=hunter2'
@reboot /usr/local/bin/warm-cache
0 0 30 2 * /bin/never
@hourly /usr/bin/python3 /opt/sync.py
@hourly /usr/bin/python3 /opt/sync.py --full
hello
"""


def drafted(text, with_user=False):
    drafts = Drafts("Europe/Stockholm")
    for entry in reading.entries(text, with_user=with_user):
        drafts.add(entry)
    return drafts


def test_each_job_keeps_its_timing_and_zone_and_the_rest_is_listed():
    drafts = drafted(CRONTAB)
    assert {name: tuple(one["trigger"]["schedule"].values()) for name, one in drafts.automations.items()} == {
        "nightly-backup": ("30 2 * * *", "Europe/Stockholm", "allow"),
        "app-example-com": ("*/5 * * * *", "Europe/Stockholm", "allow"),
        "weekly-report": ("0 9 * jan-jun MON", "America/New_York", "skip"),
        "shop-example-com": ("@daily", "America/New_York", "allow"),
        "sync-py": ("@hourly", "America/New_York", "allow"),
        "sync-py-2": ("@hourly", "America/New_York", "allow"),
    }
    assert drafts.automations["app-example-com"]["steps"] == [
        {"http": {"url": "https://app.example.com/tasks/sweep", "method": "GET"}}
    ]
    assert [line for line, _ in drafts.left] == [1, 2, 3, 7, 12, 14, 15, 16, 17, 18]
    assert "backup.sh" in dict(drafts.left)[7] and "@reboot" in dict(drafts.left)[14]
    assert "hunter2" not in repr((drafts.automations, drafts.left))


@pytest.mark.parametrize(
    "command",
    [
        "curl -X POST https://example.com/a",
        "curl https://example.com/a | sh",
        "curl https://example.com/a && reboot",
        "curl https://example.com/$UNSET",
        'curl "https://example.com/$(date +\\%F)"',
        "curl https://example.com/a%20b",
        "curl -o /srv/feed.xml https://example.com/a",
        "curl ftp://example.com/a",
        "curl 'https://example.com/page/[1-3]'",
        "curl https://example.com/{a,b}",
        "curl https://example.com/$$",
        "curl $REMARKED",
        "wget -q https://example.com/feed.xml",
    ],
)
def test_a_command_that_does_more_than_fetch_a_url_is_not_taken_for_a_request(command):
    (automation,) = drafted(f"REMARKED=https://example.com/a # ours\n@daily {command}").automations.values()
    assert list(automation["steps"][0]) == ["log"]


@pytest.mark.parametrize("timing", ["0 0 12 * * ?", "0 0 12 * * *", "0 30 9 * * MON-FRI", "0 30 9 * * 1-5"])
def test_six_time_fields_are_not_taken_for_five(timing):
    drafts = drafted(f"{timing} /srv/report")
    assert drafts.automations == {} and "five time fields" in dict(drafts.left)[1]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("# Nächtliche Größe\n@daily /srv/backup", "nachtliche-grosse"),
        ("@daily /usr/bin/flock -n /tmp/a.lock -c '/srv/backup --all'", "backup"),
        ("@daily timeout 5m /usr/bin/env KEY=hunter2 bash /srv/backup", "backup"),
    ],
)
def test_a_job_is_named_after_its_work(text, name):
    assert list(drafted(text).automations) == [name]


def test_a_line_that_lacks_a_time_field_is_not_quoted():
    ((_, said),) = drafted("0 3 * * PASSWORD=hunter2 backup.sh").left
    assert "five time fields" in said and "hunter2" not in said


def test_a_system_crontab_names_a_user_before_the_command():
    text = (
        "17 * * * * www-data php /var/www/cron.php\n25 6 * * * root test -x /usr/sbin/anacron || run-parts x"
    )
    assert list(drafted(text, with_user=True).automations) == ["cron-php", "run-parts"]


@given(st.lists(st.sampled_from(["@daily ", "1 2 * * * ", "# ", "A=", "\n", "curl "]) | st.text(max_size=8)))
def test_any_text_gives_valid_definitions(pieces):
    Definitions.model_validate({"automations": drafted("".join(pieces)).automations})


@pytest.mark.only("embedded", because="the command only calls apply")
def test_the_command_makes_drafts_and_replaces_nothing(firelane, tmp_path):
    file, prefix = tmp_path / "crontab", fresh() + "-"
    file.write_bytes(CRONTAB.replace("\n", "\r\n").encode("utf-8-sig"))
    printed = out(firelane.cli("import", "crontab", file, "--prefix", prefix, env={"TZ": "Asia/Tokyo"}))
    assert "Made 6 drafts." in printed and "Asia/Tokyo" in printed and f"{file}:14: @reboot" in printed
    shop = firelane.api.get(f"/automations/{prefix}shop-example-com")
    assert shop.json()["status"] == "draft" and "hunter2" not in shop.text + printed
    assert f"{prefix}shop-example-com-url" in firelane.api.get("/secrets", params={"limit": 1000}).text

    again = parsed(firelane.cli("import", "crontab", file, "--prefix", prefix, "-z", "UTC", "--json"))
    assert again["automations"] == {} and sum("is taken" in one["what"] for one in again["left"]) == 6
    assert "no job" in refusal(firelane.cli("import", "crontab", "-", input="# empty\n"))
