"""The words of an HTML body, in time that grows only with its length, however it is nested."""

import html
import re

_TAG_REST = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+>?"""
_UNSEEN = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|title)\b.*?(?:</\1\s*+>|\Z)|[!?][^>]*+>?)", re.DOTALL | re.IGNORECASE
)
_TAG = re.compile(rf"<(/?[a-zA-Z][\w:-]*+){_TAG_REST}")
_SPACE = re.compile(r"[ \t\r\n\f]+")
_LONG_NUMBER = re.compile(r"&#[0-9]{20,}+;?")
_BLOCKS = ("div", "li", "tr", "dt", "dd", "section", "article", "header", "footer", "address", "center")
_PARAGRAPHS = ("p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "table", "blockquote", "pre", "hr")
_BREAKS = {**dict.fromkeys(_BLOCKS, 1), **dict.fromkeys(_PARAGRAPHS, 2)}


def text_of_html(markup: str) -> str:
    source = _UNSEEN.sub("", _LONG_NUMBER.sub("\ufffd", markup)) + "<p>"
    written: list[str] = []
    position = breaks = 0
    spaced = verbatim = False
    for tag in _TAG.finditer(source):
        text = source[position : tag.start()]
        text = text if verbatim else _SPACE.sub(" ", text)
        if shown := text if verbatim else text.strip(" "):
            gap = "\n" * breaks or (" " if spaced or (text[0] == " " and not verbatim) else "")
            written.append(gap + html.unescape(shown))
            breaks, spaced = 0, False
        name, position = tag[1].lower(), tag.end()
        spaced = spaced or text.endswith(" ") or name in ("td", "th")
        breaks = min(breaks + 1, 2) if name == "br" else max(breaks, _BREAKS.get(name.lstrip("/"), 0))
        verbatim = name == "pre" or (verbatim and name != "/pre")
    return "".join(written).replace("\xa0", " ").strip()
