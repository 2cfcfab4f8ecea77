"""CSV in and out, without a deployment."""

import io
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_api.operations.tables import exporting
from firelane_api.operations.tables.directory import Directory
from firelane_api.operations.tables.importing.cells import Cells
from firelane_api.operations.tables.importing.options import BadFile, ImportOptions
from firelane_api.operations.tables.importing.sheet import RECORD_ID, Sheet, encoding_of
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import BadValue, Record, id_of
from firelane_contracts.fields.values import parse_all

TABLE = Table.model_validate(
    {
        "fields": {
            "name": "text",
            "Unit price": "number",
            "due": "date",
            "state": {"choice": ["Open", "=Done"]},
            "-sold": "boolean",
            "part": {"link": "parts"},
        }
    }
)
CLEAN = "name,Unit price,due,state\nSmörgås,1234.50,2027-01-02,Open\nNut,-3,2027-12-31,\n"


def read(data, known=None, **options):
    file = io.BytesIO(data.encode() if isinstance(data, str) else data)
    sheet = Sheet(file, TABLE, options.get("encoding") or encoding_of(file))
    cells = Cells(TABLE, sheet, ImportOptions(**options), known or {})
    cells.study(sheet.rows())
    return [cells.values(row) for row in sheet.rows()]


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n\n,,,\n")),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", ", ")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
        "Parts, by name\n\n" + CLEAN,
        "NAME;unit_price;Due;State\nSmörgås;1.234,50;02.01.2027;OPEN\nNut;-3;31.12.2027\n",
        'name,Unit price,due,state\nSmörgås,"$1,234.50",1/2/27 0:00,open\nNut,(3),12/31/27,\n',
        "name;Unit price;due;state\nSmörgås;1\u00a0234,50;2-Jan-2027;Open\nNut;\u22123;Dec 31st, 2027;\n",
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_reads_like_a_clean_one(saved):
    assert read(saved) == [
        {"name": "Smörgås", "Unit price": Decimal("1234.50"), "due": "2027-01-02", "state": "Open"},
        {"name": "Nut", "Unit price": -3, "due": "2027-12-31", "state": None},
    ]


@pytest.mark.parametrize(
    ("text", "option", "value"),
    [
        ("due\n01/02/2027\n", {"dates": "dmy"}, "2027-02-01"),
        ("due\n01/02/2027 1:30 PM\n", {"dates": "mdy"}, "2027-01-02T13:30:00Z"),
        ('Unit price\n"1,234"\n', {"decimal": "point"}, 1234),
        ("Unit price;\n1.234;\n", {"decimal": "comma"}, 1234),
        ("Unit price,colour\n1,red\n", {"skip_unknown_columns": True}, 1),
        ("name\nÅ\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, "Å"),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(text, option, value):
    with pytest.raises((BadValue, BadFile), match=next(iter(option))):
        read(text)
    assert list(read(text, **option)[0].values()) == [value]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("a,b\n1,2\n", "No header"),
        ('name\na\n"b\nc\n', "Line 3 has a misplaced or unclosed quote"),
        ("name,due\nBolts, large,2027-01-01\n", "not a date"),
        ("name,Unit price\nBolt,1,50\n", "no heading"),
        ("name,NAME\n", "more than one column"),
        ("name\nå\n".encode() + b"\xe5\n", "Line 3 is not valid utf-8"),
        ('Unit price\n1.5\n"1,5"\n', "not a number with a decimal point"),
        ("name,Unit price\nBolt,1\nTotal,1\n", "looks like totals"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(text, cause):
    with pytest.raises((BadValue, BadFile), match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["klingon", "hex", "utf\0"])
def test_a_name_that_is_no_encoding_is_refused(encoding):
    with pytest.raises(BadFile, match="is not an encoding"):
        read("name\na\n", encoding=encoding)


def test_the_longest_cell_of_digits_with_a_letter_last_is_no_number():
    with pytest.raises(BadValue, match="is not a number"):
        read(f"Unit price\n{'1' * 130_000}x\n")


AWKWARD = st.text(st.sampled_from("=+-@'\"\t\r\n ,;a1å\0\ufeff"), max_size=5)
NUMBERS = st.builds(
    lambda whole, places: Decimal(whole).scaleb(-places), st.integers(-(10**20), 10**20), st.integers(0, 9)
)
FIELDS = st.fixed_dictionaries(
    {
        "name": AWKWARD | st.text(max_size=10),
        "Unit price": st.none() | NUMBERS,
        "due": st.none() | st.dates().map(str) | st.just("2027-03-01T00:00:00Z"),
        "state": st.sampled_from([None, "Open", "=Done"]),
        "-sold": st.booleans(),
        "part": st.lists(st.sampled_from([id_of(1), id_of(2), id_of(3)]), unique=True),
    }
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(FIELDS, max_size=3), st.lists(AWKWARD.filter(bool), min_size=3, max_size=3))
def test_an_export_imports_back_unchanged_and_holds_no_formula(rows, names):
    parts = Directory("part")
    for seq, name in enumerate(names, 1):
        parts.add(id_of(seq), name)
    records = [
        Record(id_of(n), "", parse_all(TABLE, dict.fromkeys(TABLE.fields) | row))
        for n, row in enumerate(rows)
    ]
    data = exporting.header(TABLE) + exporting.lines(records, {"part": parts})
    assert read(data, {"part": parts}) == [{RECORD_ID: record.id, **record.fields} for record in records]
    sheet = Sheet(io.BytesIO(data), TABLE, "utf-8")
    texts = [cell for row in (sheet.header, *sheet.rows()) for n, cell in enumerate(row.cells) if n != 2]
    assert not [text for text in texts if text.lstrip().startswith(tuple("=+-@"))]
