import pytest
import tinycss2
import tinyhtml5
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.definitions.printing import PrintTemplate
from firelane_contracts.printing.filenames import pdf_name
from firelane_contracts.printing.filling import filled
from firelane_contracts.printing.layouts import layout, paths_read
from firelane_contracts.templates import RenderError, dotted
from firelane_contracts.tokens import dig


def fill(html, **webhook):
    return filled(layout(PrintTemplate(html=html)), lambda path: dig({"webhook": webhook}, path))


def body(html, **webhook):
    return fill(html, **webhook).html.split("</style>", 2)[2]


def test_rows_repeat_and_nest_and_parts_are_left_out():
    html = (
        '<ul data-each="{{webhook.groups}}">{{item.name}}<ul data-each="{{ item.rows }}">{{item}}</ul></ul>'
        '<p data-if="{{webhook.note}}">a</p><br data-unless="{{webhook.note}}">'
        "<P DATA-IF={{webhook.paid}}>b</P>"
    )
    groups = [{"name": "x", "rows": [1, 2]}, {"name": "y"}]
    assert (
        body(html, groups=groups, note=" ", paid=True)
        == "<ul>x<ul>1</ul><ul>2</ul></ul><ul>y</ul><br><p>b</p>"
    )
    assert fill(html, groups=groups).notes == ["{{item.rows}} is missing, so it was left empty."]
    assert "webhook.groups.0.rows.0" in map(dotted, paths_read(layout(PrintTemplate(html=html))))


HOSTILE = [
    "<b>",
    "</style>",
    '"',
    "'",
    ";",
    "}",
    "{{today}}",
    "url(x)",
    "*/",
    "\\",
    "&lt;",
    "\n",
    " ",
    "é",
    "a",
]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=6).map("".join))
def test_a_value_stays_text_wherever_it_lands(value):
    html = (
        "<style>p::after { content: '{{webhook.v}}' }</style>"
        "<p title={{webhook.v}} style='color: {{webhook.v}}'>{{webhook.v}}</p>"
        "<a href='https://example.com/?q={{webhook.v}}'></a><a href='{{webhook.v}}'></a>"
    )
    tree = tinyhtml5.parse(fill(html, v=value).html, namespace_html_elements=False)
    assert [one.tag for one in tree.iter()] == ["html", "head", *["style"] * 3, "body", "p", "a", "a"]
    paragraph, search, whole = tree.find("body")
    assert (paragraph.text, paragraph.get("title"), len(paragraph.attrib)) == (value, value, 2)
    [color] = tinycss2.parse_declaration_list(paragraph.get("style"))
    assert [one.value for one in color.value if one.type != "whitespace"] == [value]
    [rule] = tinycss2.parse_stylesheet(tree.find("head")[-1].text)
    assert [one.value for one in rule.content if one.type == "string"] == [value]
    assert not set(search.get("href").partition("q=")[2]) & set("&/<\"' #")
    assert whole.get("href") == ""


def test_colours_lengths_and_web_addresses_keep_their_meaning():
    html = '<a style="color: {{webhook.c}}; width: {{webhook.w}}%" href="{{webhook.u}}"></a>'
    shown = body(html, c="#0a0", w=12.5, u="https://example.com/?a=1&b=2")
    assert 'style="color: #0a0; width: 12.5%"' in shown
    assert 'href="https://example.com/?a=1&amp;b=2"' in shown


@pytest.mark.parametrize(
    ("html", "said"),
    [
        ("{{secrets.key}}", "a secret cannot be printed"),
        ("<p {{webhook.v}}>", "not a name"),
        ('<img src="data:image/svg+xml,{{webhook.v}}">', "cannot be in this src"),
        ('<link rel=stylesheet href="{{webhook.v}}">', "cannot be in this href"),
        ("<style>p { background: URL( 'data:,a(b){{webhook.v}}') }</style>", "cannot be in url"),
        ("\n<tr data-each='{{webhook.rows}}'><td>", "line 2: this <tr>"),
        ("<p data-each='webhook.rows'></p>", "takes one token"),
        pytest.param("<a " * 50_000, "is not closed", id="unfinished"),
        pytest.param("<b data-if='{{webhook.v}}'>" * 21, "at most 20 deep", id="deep"),
        ("<p data-each='{{webhook.v}}'></p>", "needs a list"),
        ("<img src='{{webhook.v}}'>", "nothing is fetched"),
        ("<p data-each='{{webhook.rows}}'><b data-each='{{webhook.rows}}'></b></p>", "10,000 rows"),
        ("<p data-each='{{webhook.rows}}'>{{webhook.long}}</p>", "more than 8 MB"),
    ],
)
def test_what_cannot_be_filled_in_safely_is_refused_with_its_cause(html, said):
    with pytest.raises(RenderError, match=said):
        fill(html, v="file:///logo.png", rows=[0] * 200, long="x" * 100_000)


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("Счёт 17.PDF", "Счёт 17.pdf"),
        ("../../a\\b:c", "a-b-c.pdf"),
        ("a\r\nBcc: b\u202e\0\ud800", "a Bcc- b.pdf"),
        (" . ", "document.pdf"),
        ("nul", "_nul.pdf"),
        ("語" * 500, "語" * 50 + ".pdf"),
    ],
    ids=range(6),
)
def test_a_file_name_is_only_a_name(wanted, name):
    assert pdf_name(wanted) == name
