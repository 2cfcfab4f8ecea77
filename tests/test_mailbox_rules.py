"""What a mailbox's definition accepts, and which mail counts as new."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from firelane_contracts import ids
from firelane_contracts.definitions.mailbox import Mailbox, MailboxTrigger, is_listed
from firelane_contracts.mailboxes import Health, MailboxState, MailboxStates
from firelane_ingest_email.mailbox import cursors

ACCOUNT = {"host": "imap.example.com", "username": "support@example.com", "secret": "password"}
OAUTH = {"token_url": "https://example.com/token", "client_id": "app", "refresh_token": "refresh"}
ACTIVATED, DAY = 1_800_000_000.5, 86400
NUMBERING, ANOTHER = ids.derived(1), ids.derived(2)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"secret": None}, "needs one of: secret, oauth"),
        ({"oauth": OAUTH}, "only one of secret and oauth"),
        ({"secret": None, "oauth": OAUTH | {"token_url": "http://example.com"}}, "https://"),
        ({"host": "imaps://imap.example.com"}, "host name alone"),
        ({"host": "imap.example.com:993"}, "host name alone"),
        ({"username": "ann\r\nA1 LOGOUT"}, "one line"),
        ({"tls": "none"}, "'implicit' or 'starttls'"),
        ({"poll": "30m"}, "from 1s to 25m"),
        ({"recipients": ["*.example.com"]}, "no wildcards"),
        ({"username": "support", "smtp": {"host": "smtp.example.com"}}, "needs an address"),
    ],
)
def test_a_bad_mailbox_is_refused_with_its_cause(fields, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Mailbox.model_validate(ACCOUNT | fields)


@pytest.mark.parametrize(
    ("fields", "port", "starttls"),
    [({}, 993, False), ({"port": 143}, 143, True), ({"tls": "starttls"}, 143, True), ({"port": 9}, 9, False)],
)
def test_port_and_tls_follow_each_other(fields, port, starttls):
    mailbox = Mailbox.model_validate(ACCOUNT | fields)
    assert (mailbox.effective_port, mailbox.starttls) == (port, starttls)


@pytest.mark.parametrize(
    ("address", "listed"),
    [
        ("Ann@EXAMPLE.com", True),
        ("bob@example.org", True),
        ("ann@xn--bcher-kva.example", True),
        ("ann@example.org", False),
        ("ann@mail.example.com", False),
        ("ann@example.com.example.net", False),
        ("ann%example.net@example.com", False),
        ("example.com", False),
        ("", False),
    ],
)
def test_a_list_names_addresses_and_exact_domains(address, listed):
    assert is_listed(address, ["example.com", "Bob@example.org", "bücher.example"]) == listed


def test_subject_terms_ignore_case_spacing_and_unicode_form():
    trigger = MailboxTrigger(name="support", subject_contains="Försenad faktura")
    assert trigger.leaves_out("", "SV: FO\u0308RSENAD\u00a0 FAKTURA 7", False) is None


def test_states_keep_the_latest_health_and_pass_over_other_records():
    states, id = MailboxStates(), ids.fresh()
    assert states.health(id) is None
    for healthy in (True, False):
        states.apply(MailboxState(automation=id, health=Health(healthy=healthy, since=1)).encode())
    states.apply(b'{"type": "oauth.tokens"}')
    assert states.health(id).healthy is False


@pytest.mark.parametrize(
    ("uid", "arrived", "new"),
    [
        (10, -1.5, False),
        (10, -0.5, True),
        (10, 400 * DAY, False),
        (11, 400 * DAY, True),
        (11, -120, True),
        (11, -3600, False),
    ],
)
def test_dates_decide_for_mail_found_at_first_and_uids_help_afterwards(uid, arrived, new):
    cursor = cursors.placed(None, ACTIVATED, NUMBERING, highest=10)
    assert cursors.is_new(cursor, uid, ACTIVATED + arrived, None, now=ACTIVATED + 60) == new


@pytest.mark.parametrize(("numbering", "highest"), [(ANOTHER, 50), (NUMBERING, 40)])
def test_a_renumbered_folder_is_read_again_only_from_its_last_complete_look(numbering, highest):
    last_look = ACTIVATED + 100 * DAY
    cursor = cursors.placed(None, ACTIVATED, NUMBERING, 10)
    cursor = cursors.placed(
        cursor.model_copy(update={"uid": 50, "complete_at": last_look}), ACTIVATED, numbering, highest
    )
    now = last_look + 60 * DAY
    assert cursor.uid == 0
    assert cursors.is_new(cursor, 30, last_look + 1, None, now)
    assert not cursors.is_new(cursor, 29, last_look - DAY, None, now)


@given(st.lists(st.integers(1, 200), unique=True))
def test_in_any_order_a_cursor_passes_no_mail_without_owing_it(order):
    cursor, waiting = cursors.placed(None, ACTIVATED, NUMBERING, 0), set(order)
    for uid in order:
        waiting.remove(uid)
        cursor = cursors.advanced(cursor, [uid], waiting)
        assert {one for one in order if one > cursor.uid or one in cursor.owed} == waiting
