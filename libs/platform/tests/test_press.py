import asyncio
import base64
import socket
import subprocess
import sys
from urllib.parse import quote

import pypdfium2
import pytest

from firelane_platform.printing import needs, press
from firelane_platform.printing.jobs import Job, PrintFailed
from firelane_platform.printing.press import Press

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="200" height="50">%s</svg>'


@pytest.fixture(scope="module")
def printer():
    with asyncio.Runner() as runner:
        one = Press(1)
        yield lambda html, **options: runner.run(one.print(Job(html, **options)))


def text_of(printed):
    return "".join(page.get_textpage().get_text_bounded() for page in pypdfium2.PdfDocument(printed.pdf))


def picture(svg):
    return f'<img src="data:image/svg+xml,{quote(svg)}">'


def test_no_route_reads_a_file_or_reaches_an_address(printer, tmp_path):
    private = tmp_path / "private.svg"
    private.write_text(SVG % '<text id="a" y="20">hush</text>')
    assert "hush" in text_of(printer(picture(private.read_text())))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for url in (private.as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/private.svg"):
            entity = f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{url}">]>' + SVG % '<text y="20">&e;</text>'
            for html in (
                f'<img src="{url}">',
                f'<base href="{url}"><img src="private.svg">',
                f'<object data="{url}"></object>',
                f'<embed src="{url}">',
                f'<link rel="stylesheet" href="{url}">',
                f'<link rel="attachment" href="{url}">',
                f'<a rel="attachment" href="{url}">a</a>',
                f'<style>@import "{url}";</style>',
                f"<style>@font-face {{ font-family: f; src: url({url}) }}</style>",
                f"<style>@color-profile --p {{ src: url({url}); components: a }}</style>",
                f'<p style="background: url({url})">a</p>',
                SVG % f'<image href="{url}" width="9" height="9"/>',
                picture(SVG % f'<image href="{url}" width="9" height="9"/>'),
                picture(SVG % f'<style>@import "{url}";</style>'),
                picture(entity),
            ):
                with pytest.raises(PrintFailed, match=r"cannot read files or fetch|Failed to load"):
                    printer(html)
                    pytest.fail(html)
            use = SVG % f'<use href="{url}#a"/>'
            assert "hush" not in text_of(printer(use + picture(use)))
        with pytest.raises(BlockingIOError):
            server.accept()
    for html in (f'<img src="{private}">', SVG % f'<image href="{private}"/>'):
        with pytest.raises(PrintFailed, match=r"private|cannot read files"):
            printer(html)


def test_other_scripts_print_and_a_character_without_a_font_fails(printer):
    text = text_of(printer("<p>Жанна Ελένη</p><p dir=rtl>ليلى</p>"))
    assert "Жанна Ελένη" in text
    assert any("\u0600" <= mark <= "\u06ff" for mark in text)
    for html in ("\U0010fffd", SVG % '<text y="20">\U0010fffd</text>'):
        with pytest.raises(PrintFailed, match=r"No installed font has U\+10FFFD"):
            printer(html)


def test_a_picture_that_cannot_be_shown_fails_and_an_unknown_style_is_noted(printer):
    postscript = base64.b64encode(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n").decode()
    with pytest.raises(PrintFailed, match="A picture is a PNG"):
        printer(f'<img src="data:image/png;base64,{postscript}">')
    [note] = printer('<p style="colour: red">a</p>').notes
    assert "colour" in note


def test_a_job_past_a_limit_fails_alone(printer):
    with pytest.raises(PrintFailed, match="more than 200 pages"):
        printer("<style>p { break-after: page }</style>" + "<p></p>" * 300)
    with pytest.raises(PrintFailed, match=r"more than 0\.05 seconds"):
        printer("<p>a</p>" * 50_000, seconds=0.05)
    assert printer("a").pages == 1
    if sys.platform == "linux":
        with pytest.raises(PrintFailed, match="20 MB of memory"):
            printer("<p>a</p>" * 200_000, memory=20 * 2**20)


def test_a_machine_without_fonts_is_told_so(monkeypatch, tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    with pytest.raises(PrintFailed, match="No font is installed"):
        asyncio.run(Press(1).print(Job("a")))


def test_the_process_is_kept_only_while_used_and_gets_no_credential(monkeypatch):
    started, start = [], subprocess.Popen

    def watched(*arguments, **options):
        started.append((start(*arguments, **options), options["env"]))
        return started[-1][0]

    async def scenario():
        one = Press(1, idle_seconds=0.05)
        await asyncio.gather(one.print(Job("a")), one.print(Job("b")))
        [(process, env)] = started
        assert "FIRELANE_SECRET_KEY" not in env
        await asyncio.to_thread(process.wait, 10)

    assert needs.lacking() is None
    monkeypatch.setenv("FIRELANE_SECRET_KEY", "hush")
    monkeypatch.setattr(press.subprocess, "Popen", watched)
    asyncio.run(scenario())


def test_what_is_lacking_is_named(monkeypatch):
    monkeypatch.setattr(needs, "_LIBRARIES", ("not-installed",))
    assert needs.lacking.__wrapped__().startswith("install Pango")
    monkeypatch.setattr(needs, "_EXTRA", ("not_installed",))
    assert all(word in needs.lacking.__wrapped__() for word in ("firelane[pdf]", "libpango-1.0-0"))
