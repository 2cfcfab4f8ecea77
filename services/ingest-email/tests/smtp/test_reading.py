import email
import email.policy
import json
import re
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_ingest_email.reading.markup import text_of_html
from firelane_ingest_email.reading.parsing import Options, parse
from tests.harness.mail_senders import letter, signed


def read(raw):
    parsed = parse(raw, Options(signed=True))
    return json.loads(parsed.content + b'"":0}') | parsed.heading | {"files": parsed.files}


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        ("=?utf-8?q?R=C3?=\r\n =?UTF-8?Q?=A4kning_1?=", "Räkning 1"),
        ("Re: =?iso-8859-1?b?gDU?= due", "Re: €5 due"),
        ("=?gb2312?b?6Uaw?==?made-up*en?q?!?=", "镕\ufffd!"),
        ("=?zlib?q?x?= =?punycode?q?y?=", "xy"),
        ("Räkning =? 1", "Räkning =? 1"),
    ],
)
def test_subjects_are_decoded_as_mail_programs_do(written, subject):
    assert read(letter(Subject=written))["subject"] == subject


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("BASE64", "w6Vy\r\nIDE"),
        ("base64", "w6U=\r\nciAx\r\n"),
        ("Quoted-Printable", "=C3=a5r= \t\r\n 1"),
        ("8bit", "\ufeffår 1"),
    ],
)
def test_bodies_are_decoded_despite_senders_habits(encoding, body):
    assert read(letter(Content_Transfer_Encoding=encoding, body=body))["text"] == "år 1"


@pytest.mark.parametrize(
    ("charset", "data", "text"),
    [
        ("Windows-31J", b"\x82\xa0", "あ"),
        ("x-sjis", b"\x82\xa0", "あ"),
        ("x-euc-jp", b"\xa4\xa2", "あ"),
        ("x-gbk", b"\xd6\xd0", "中"),
        ("GB_2312-80", b"\xd6\xd0", "中"),
        ("big5", b"\xf9\xd6", "碁"),
        ("x-mac-roman", b"\x8c", "å"),
        ("cp-850", b"\x86", "å"),
        ("iso-8859-9", b"\x80\xf0", "€ğ"),
        ("tis-620", b"\x80\xa1", "€ก"),
        ("iso-2022-jp-2", b"\x1b.J\x1bNA", "\x1b.J\x1bNA"),
    ],
)
def test_a_charset_is_read_by_the_label_that_mail_programs_give_it(charset, data, text):
    assert read(letter(Content_Type=f"text/plain; charset={charset}", body="") + data)["text"] == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "<title>T</title><STYLE>p>a{}</STYLE><p>One\n <b>tw</b>o</p><p>3 &lt; 4&nbsp;€",
            "One two\n\n3 < 4 €",
        ),
        ('<div title="a>b">a<br>b</div><!-- <p>x --><div>c < d</div>', "a\nb\nc < d"),
        ("<table><tr><td>Sum</td><td>5</td><tr><td>VAT</td></table>", "Sum 5\nVAT"),
        ("<pre>a\n  b</pre>c", "a\n  b\n\nc"),
        ("a&#" + "9" * 5000, "a\ufffd"),
    ],
    ids=["paragraphs", "lines", "table", "verbatim", "endless number"],
)
def test_text_is_derived_from_html(markup, text):
    assert text_of_html(markup) == text
    assert read(letter(Content_Type="text/html", body=markup))["text"] == text


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ('filename="../../etc/passwd"', ".._.._etc_passwd"),
        ("filename*=utf-8''a%0D%0Ab%C3%A5.txt", "a__bå.txt"),
        ('filename=".."', "attachment-1.txt"),
        ("filename*0=a; filename*=b", "attachment-1.txt"),
    ],
)
def test_a_filename_is_never_a_path(parameters, name):
    assert read(letter(Content_Disposition=f"attachment; {parameters}"))["files"][0].filename == name


def test_line_ends_a_bom_and_an_mbox_line_change_nothing():
    raw = letter(Date="Fri, 26 Mar 1993 11:13:32 +0200", To="Bo <bo@b.example>, group: c@c.example;")
    clean = read(raw)
    assert (clean["date"], clean["to"]) == ("1993-03-26T11:13:32+02:00", ["bo@b.example", "c@c.example"])
    for saved in (
        raw.replace(b"\r", b""),
        b"\xef\xbb\xbf" + raw,
        b"From ann Fri Mar 26 11:13:32 1993\n" + raw,
    ):
        assert read(saved) == clean
        assert parse(saved, Options()).digest == parse(raw, Options()).digest


words = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=90)


@settings(max_examples=50)
@given(words, words, st.lists(st.tuples(st.text("aZ9å語", min_size=1, max_size=90), st.binary()), max_size=3))
def test_what_the_standard_library_writes_is_read_back(subject, text, files):
    message = EmailMessage(email.policy.SMTP)
    message["Subject"] = subject
    message.set_content(text)
    message.add_alternative(f"<p>{text}", subtype="html")
    for name, data in files:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    found = read(message.as_bytes())
    assert (found["subject"], found["text"], found["html"]) == (subject, f"{text}\n", f"<p>{text}\n")
    assert [(file.filename, file.data) for file in found["files"]] == files


SAMPLE = signed(
    letter(
        '"Lee, Ann" (x) <ann@acme.example>',
        To="a: b@c;, d@e",
        Date="Fri, 26 Mar 1993 11:13:32 +0200",
        Subject="=?utf-7?b?KzJBQS0?=",
        Message_ID="<1@a>",
        Content_Type="multipart/mixed; boundary=b",
        body="--b\r\nContent-Type: text/html; charset=utf-16\r\n\r\n<p>&#1;\r\n--b\r\n"
        "Content-Type: a/b; name*0*=x''%ff; name*1=b\r\nContent-Transfer-Encoding: base64\r\n\r\nQQ\r\n--b--",
    )
)
damage = st.sampled_from(
    [b"", b"\0", b"\xff", b"\r\n", b"\n ", *(bytes([mark]) for mark in b"\"'(*:;<=@\\9")]
)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), damage), max_size=6))
def test_any_damage_still_gives_tokens(edits):
    raw = SAMPLE
    for place, removed, added in edits:
        at = int(place * len(raw))
        raw = raw[:at] + added + raw[at + removed :]
    found = read(raw)
    assert all(isinstance(found[name], str) for name in ("subject", "text", "html"))


READ_AS = {"us-ascii": "utf-8", "x-unknown": "utf-8", "iso-8859-1": "cp1252"}
UNCLEAR_FROM = (
    "mix_caps",
    "multiple_from",
    "at_display_name",
    "rfc__001",
    "rfc__004",
    "rfc__007",
    "rfc__008",
)


def on_the_wire(path):
    raw = path.read_bytes()
    raw = raw.split(b"\n", 1)[1] if raw.startswith(b"From ") else raw
    raw = re.sub(rb"\r?\n", b"\r\n", raw)
    return raw if raw.endswith(b"\r\n") else raw + b"\r\n"


def squeezed(text):
    return "".join(text.split())


def leaves(part):
    if part.get_content_maintype() == "multipart":
        return [leaf for child in part.iter_parts() for leaf in leaves(child)]
    return [part]


def compare_with_the_standard_library(raw, tokens, files):
    # Without quotes, it would cut a boundary at its first equals sign.
    quoted = re.sub(rb'boundary=(-+=[^\s";]+)', rb'boundary="\1"', raw, count=1)
    message = email.message_from_bytes(quoted, policy=email.policy.default)
    assert tokens["subject"] == str(message["subject"] or "").strip()
    attached = 0
    for part in leaves(message):
        kind, name, data = part.get_content_type(), part.get_filename(), part.get_payload(decode=True)
        if kind in ("text/plain", "text/html") and not name and not part.is_attachment():
            charset = part.get_content_charset("us-ascii")
            text = data.decode(READ_AS.get(charset, charset), "replace")
            assert squeezed(text) in squeezed(tokens["html" if kind == "text/html" else "text"])
            continue
        ours, attached = tokens["attachments"][attached], attached + 1
        assert (ours["content_type"], ours["size"]) == (kind, len(files[attached - 1]))
        assert data is None or data == files[attached - 1]
        # It cuts a name without quotes at the first space.
        assert not name or ours["filename"].startswith(name.replace("/", "_"))
    assert attached == len(files)


def compare_with_expected(expected, tokens, files):
    parts = expected["parts"]
    subjects = [header["value"]["Text"] for header in parts[0]["headers"] if header["name"] == "subject"]
    assert tokens["subject"] == "".join(subjects)
    texts = [parts[place]["body"].get("Text", "") for place in expected["text_body"]]
    assert squeezed(tokens["text"]) == squeezed("".join(texts))
    pages = [parts[place]["body"].get("Html", "") for place in expected["html_body"]]
    assert squeezed(tokens["html"]) == squeezed("".join(pages))
    for place, data in zip(expected["attachments"], files, strict=True):
        ((kind, content),) = parts[place]["body"].items()
        if kind != "Message" and not parts[place]["is_encoding_problem"]:
            assert data.replace(b"\r", b"") == (content.encode() if kind == "Text" else bytes(content))


def test_every_corpus_mail_runs_with_the_right_content_or_has_no_clear_sender(relayed, corpus, subtests):
    paths = sorted(corpus.glob("email-*/*.eml"))
    assert paths
    relayed.rules(open_email_triggers=True)
    anyone = relayed.trigger("anyone", open=True, allow=[], per_minute=1000, per_day=1000)
    for number, path in enumerate(paths):
        with subtests.test(path.name):
            raw = on_the_wire(path)
            header = email.message_from_string(raw.decode(errors="replace"), policy=email.policy.default)[
                "from"
            ]
            claimed = [address.domain for address in (header.addresses if header else ()) if address.domain]
            unclear = any(name in path.name for name in UNCLEAR_FROM)
            assert relayed.send(relayed.trigger(f"m{number}", allow=claimed), raw) == (
                550 if unclear else 250
            )
            if unclear:
                assert "no clear sender" in relayed.fires()[-1].refusal.detail
                assert relayed.send(anyone, raw) == 250
            fire = relayed.fires()[-1]
            assert fire.refusal is None
            tokens = relayed.email(fire)
            if (expected := path.with_suffix(".json")).exists():
                compare_with_expected(json.loads(expected.read_text()), tokens, relayed.files(tokens))
            else:
                compare_with_the_standard_library(raw, tokens, relayed.files(tokens))
    assert relayed.dns.asked == []
