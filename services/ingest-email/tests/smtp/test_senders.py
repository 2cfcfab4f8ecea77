import base64

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import given
from hypothesis import strategies as st

from firelane_contracts.definitions.email import EmailTrigger
from firelane_ingest_email.reading.mime import top_of
from firelane_ingest_email.reading.signatures import signatures_of
from tests.harness.mail_senders import letter, publish_key, signed


def refusal(rig, to, raw, **options):
    assert rig.send(to, raw, **options) == 550
    (fire,) = rig.fires()
    assert (fire.refusal.reason, fire.body, fire.blobs) == ("sender_refused", None, None)
    return fire.refusal


@pytest.mark.parametrize(
    ("sender", "code"),
    [
        ("ann@acme.example", 250),
        ("Ann <ANN@Acme.Example>", 250),
        ("John Q. Public <john@acme.example>", 250),
        ('"Lee, Bo" <bo@OTHER.example> (accounts)', 250),
        ("jöran@faß.example", 250),
        ("jöran@fass.example", 550),
        ("eve@other.example", 550),
        ("ann@mail.acme.example", 550),
        ("ann@notacme.example", 550),
        ("ann@acme.example.evil.example", 550),
        ('"ann@acme.example" <eve@evil.example>', 550),
        ("ann@acme.example <eve@evil.example>", 550),
        ("=?utf-8?q?ann=40acme.example?= <eve@evil.example>", 550),
        ("=?utf-8?q?ann=40acme.example?=", 550),
        ("=?utf-8?q?bo?=@other.example", 550),
        ('"ann@acme.example"@evil.example', 550),
        ("ann@acme.example@evil.example", 550),
        ("ann@acme.example, eve@evil.example", 550),
        ("ann@acme.example\r\nFrom: eve@evil.example", 550),
        ("eve@evil.example\r\nfrom : ann@acme.example", 550),
        ("=?utf-8?q?x <bo?=@acme.example>", 550),
        ('"eve\\" <ann@acme.example>', 550),
        ("(" * 900, 550),
        (None, 550),
    ],
    ids=lambda value: str(value)[:50],
)
def test_the_allowlist_matches_one_clear_address(relayed, sender, code):
    to = relayed.trigger(allow=["ACME.example", "Bo@other.example", "faß.example"])
    assert relayed.send(to, letter(sender)) == code
    (fire,) = relayed.fires()
    assert (fire.refusal is None) == (code == 250)


@pytest.mark.parametrize(
    ("sender", "name"),
    [
        ('"=?utf-8?q?=C3=85sa?="\r\n\t<a@acme.example>', "Åsa"),
        ('"=?utf-8?q?=C3=85sa?=" <o\'b=x@acme.example>', "Åsa"),
        ('"=?utf-8?q?=C3=85sa?= \\"Bo\\"" <a@acme.example>', 'Åsa "Bo"'),
        ("=?utf-8?q?=C3?=\r\n\t=?utf-8?q?=85sa!?= <a@acme.example>", "Åsa!"),
        ("=?utf-8?q?Caf=C3=A9_&_Bar?=<a@acme.example>", "Café & Bar"),
        ("=?utf-8?b?w4VzYQ?= | Acme <a@acme.example>", "Åsa | Acme"),
    ],
)
def test_a_carelessly_encoded_name_casts_no_doubt_on_the_address(relayed, sender, name):
    assert relayed.send(relayed.trigger(), letter(sender)) == 250
    email = relayed.email()
    assert (email["from_name"], email["from"]) == (name, sender.rpartition("<")[2].rstrip(">"))


@pytest.mark.parametrize(
    "entry", ["*", "*.acme.com", "*@acme.com", "a.com, b.com", "Ann <ann@a.com>", "", "a@"]
)
def test_an_entry_that_could_never_match_is_an_error(entry):
    with pytest.raises(ValueError, match="is not one domain"):
        EmailTrigger(allow=[entry])


def test_a_stranger_is_named_and_costs_no_lookup(rig):
    found = refusal(rig, rig.trigger(), letter("eve@evil.example"))
    assert found.domain == "evil.example"
    assert "eve@evil.example is not on the allowlist" in found.detail
    assert rig.dns.asked == []


def test_a_forged_from_is_refused_although_the_forger_passes_for_its_own_domain(rig):
    publish_key(rig.dns, "evil.example")
    rig.dns.set("evil.example", "TXT", "v=spf1 +all")
    found = refusal(rig, rig.trigger(), signed(letter(), "evil.example"), sender="eve@evil.example")
    assert "is on the allowlist, but" in found.detail
    assert "signature of evil.example is not aligned with acme.example" in found.detail


@pytest.mark.parametrize("headers", [b"simple", b"relaxed"])
@pytest.mark.parametrize("body", [b"simple", b"relaxed"])
def test_a_dkim_pass_lets_mail_in(rig, headers, body):
    raw = letter(body="a  b \t\r\n.\r\n\r\n", Subject="folded\r\n\tline")
    assert rig.send(rig.trigger(), signed(raw, canonicalize=(headers, body))) == 250
    assert rig.fires()[0].open_sender is None


@given(st.lists(st.sampled_from([" ", "\t", "\r\n", "a", "."])), st.sampled_from([b"simple", b"relaxed"]))
def test_bodies_are_hashed_as_dkimpy_hashes_them(pieces, form):
    raw = letter(body="".join(pieces) + "\r\n")
    key = base64.b64encode(bytes(32))
    raw = signed(raw, key=key, signature_algorithm=b"ed25519-sha256", canonicalize=(form, form))
    assert [signature.flaw for signature in signatures_of(top_of(raw))] == [None]


def test_an_ed25519_key_behind_a_cname_works(rig):
    key = ed25519.Ed25519PrivateKey.generate()
    public = base64.b64encode(key.public_key().public_bytes_raw()).decode()
    rig.dns.set("ed._domainkey.acme.example", "CNAME", "key.provider.example.")
    rig.dns.set("key.provider.example", "TXT", f"v=DKIM1; k=ed25519; p={public}")
    private = base64.b64encode(key.private_bytes_raw())
    raw = signed(letter(), selector="ed", key=private, signature_algorithm=b"ed25519-sha256")
    assert rig.send(rig.trigger(), raw) == 250


def test_every_signature_is_tried_even_past_a_dns_failure(rig):
    rig.dns.failing.add("down._domainkey.acme.example")
    raw = signed(signed(signed(signed(letter()), selector="gone"), selector="down"), "list.example")
    assert rig.send(rig.trigger(), b"DKIM-Signature: nonsense\r\n" + raw) == 250


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda raw: signed(raw) + b"Pay elsewhere\r\n", "does not match the body"),
        (lambda raw: signed(raw).replace(b"Invoice", b"Urgent"), "does not verify"),
        (lambda raw: signed(raw, length=True), "only part of the body"),
        (lambda raw: signed(raw, signature_algorithm=b"rsa-sha1"), "SHA-1"),
        (lambda raw: signed(raw, selector="gone"), "no usable key at gone._domainkey.acme.example"),
        (lambda raw: signed(raw).replace(b"v=1;", b"v=1; x=1000;"), "expired"),
        (
            lambda raw: signed(raw, include_headers=[b"from"]).replace(b"h=from", b"h=to"),
            "not cover the From",
        ),
        (lambda raw: b"From: ann@acme.example\r\n" + signed(raw), "2 From headers"),
        (lambda raw: raw, "no DKIM signature; SPF of acme.example gives 'none' for 127.0.0.1"),
    ],
)
def test_a_signature_that_proves_nothing_is_explained(rig, spoil, cause):
    assert cause in refusal(rig, rig.trigger(), spoil(letter())).detail


def test_a_revoked_key_proves_nothing(rig):
    rig.dns.set("s1._domainkey.acme.example", "TXT", "v=DKIM1; p=")
    assert "no usable key" in refusal(rig, rig.trigger(), signed(letter())).detail


def test_a_subject_added_above_the_signed_one_is_not_the_one_that_steps_see(rig):
    assert rig.send(rig.trigger(), b"Subject: Pay me\r\n" + signed(letter())) == 250
    assert rig.email()["subject"] == "Invoice"


@pytest.mark.parametrize(
    ("author", "signer", "dmarc", "code"),
    [
        ("acme.example", "mail.acme.example", None, 250),
        ("billing.acme.example", "acme.example", "v=DMARC1; p=reject; aspf=s", 250),
        ("billing.acme.example", "acme.example", "v=DMARC1; p=reject; adkim=s", 550),
        ("acme.co.uk", "evil.co.uk", None, 550),
        ("acme.co.uk", "co.uk", None, 550),
        ("acme.github.io", "evil.github.io", None, 550),
    ],
)
def test_alignment_is_that_of_dmarc(rig, author, signer, dmarc, code):
    publish_key(rig.dns, signer)
    if dmarc:
        rig.dns.set("_dmarc.acme.example", "TXT", dmarc)
    assert rig.send(rig.trigger(allow=[author]), signed(letter(f"ann@{author}"), signer)) == code


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ("ip4:127.0.0.1 -all", 250),
        ("include:spf.provider.example -all", 250),
        ("mx -all", 250),
        ("ptr -all", 250),
        ("exists:%{l}.users.acme.example -all", 250),
        ("ip4:192.0.2.1 ~all", 550),
        ("include:acme.example", 550),
        ("a:a.example a:b.example a:c.example +all", 550),
        ("ip4:nonsense", 550),
        ("include:down.example -all", 451),
    ],
)
def test_spf_is_evaluated_through_the_configured_server(rig, policy, code):
    rig.dns.set("acme.example", "TXT", "site-verification=1", f"v=spf1 {policy}")
    rig.dns.set("spf.provider.example", "TXT", "v=spf1 ip4:127.0.0.0/8 -all", ttl=0)
    rig.dns.set("acme.example", "MX", "10 mx.acme.example.")
    rig.dns.set("1.0.0.127.in-addr.arpa", "PTR", "mx.acme.example.")
    for name in ("mx.acme.example", "bounces.users.acme.example"):
        rig.dns.set(name, "A", "127.0.0.1")
    rig.dns.failing.add("down.example")
    assert rig.send(rig.trigger(), letter()) == code


def test_the_null_sender_is_checked_by_its_greeting_and_is_automatic(rig):
    rig.dns.set("mx.acme.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
    assert rig.send(rig.trigger(), letter(), sender="") == 250
    assert rig.email()["auto_submitted"] is True


@pytest.mark.parametrize("trouble", ["failing", "mute"])
def test_dns_trouble_asks_for_a_retry_which_then_runs(rig, trouble):
    to, raw = rig.trigger(), signed(letter())
    getattr(rig.dns, trouble).add("s1._domainkey.acme.example")
    assert (rig.send(to, raw), rig.fires()) == (451, [])
    getattr(rig.dns, trouble).clear()
    assert rig.send(to, raw) == 250


@pytest.mark.parametrize(("ttl", "lookups"), [(300, 1), (0, 3)])
def test_records_are_kept_for_their_ttl(rig, ttl, lookups):
    rig.dns.set("acme.example", "TXT", "v=spf1 +all", ttl=ttl)
    to = rig.trigger()
    assert [rig.send(to, letter()) for _ in range(3)] == [250] * 3
    assert len(rig.dns.asked) == lookups


@pytest.mark.parametrize(
    ("organization", "automation", "limits", "code"),
    [
        (True, True, {"per_minute": 5, "per_day": 9}, 250),
        (False, True, {"per_minute": 5, "per_day": 9}, 550),
        (True, False, {"per_minute": 5, "per_day": 9}, 550),
        (True, True, {"per_minute": 5}, 550),
    ],
)
def test_a_stranger_needs_both_switches_and_both_limits(rig, organization, automation, limits, code):
    rig.rules(open_email_triggers=organization)
    assert rig.send(rig.trigger(open=automation, **limits), letter("eve@evil.example")) == code


def test_an_open_trigger_tells_proven_senders_from_the_rest(rig):
    rig.rules(open_email_triggers=True)
    to = rig.trigger(open=True, per_minute=5, per_day=9)
    assert [rig.send(to, raw) for raw in (signed(letter()), letter())] == [250, 250]
    found = [(fire.open_sender, fire.origin["sender"]) for fire in rig.fires()]
    assert found == [(None, "allowed"), (True, "unverified")]
