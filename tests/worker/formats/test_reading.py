"""Files as people save them give the records of a clean one, or an error that names the cause."""

import io
import json
import tracemalloc
import zipfile
from datetime import date, datetime

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH

from dispatch.errors import BadInput, word
from dispatch.model.records import MOST_ROWS
from worker.formats.columns import Layout
from worker.formats.read import LARGEST_FILE, read_records
from worker.formats.workbooks import LARGEST_UNPACKED

STRAND = "ak:strand:AQx8Zk3_pLm9-Qw2ErTy7UiOp1AsDf4GhJk6LzXc0VbN"
HEADER = ["strand", "at", "text"]
TEXT = 'Réunion à 9h; "très" tôt,\n5 €'
CELLS = {"strand": STRAND, "at": "2040-03-01 09:00:00", "text": TEXT}
NINE = datetime.fromisoformat(CELLS["at"])
SHEET = "xl/worksheets/sheet1.xml"


def table(separator=",", header=HEADER):
    quoted = '"' + TEXT.replace('"', '""') + '"'
    return f"{separator.join(header)}\n{separator.join([STRAND, CELLS['at'], quoted])}\n"


def workbook(*rows, change=lambda book: None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def repacked(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(
                name, change(old.read(name)) if name == SHEET else old.read(name), zipfile.ZIP_DEFLATED
            )
    return file.getvalue()


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def read(tmp_path, warnings):
    def read(content, encoding=None, columns=(), has_strand=False):
        (path := tmp_path / "upload").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_records(
            path, encoding, lambda said: warnings.append(word(said)), Layout.of(columns, has_strand)
        )

    return read


SAVED = {
    "clean": table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "spaces after commas": table(", "),
    "excel's separator line": "sep=;\n" + table(";"),
    "title": "Spring, summer\n\n" + table(),
    "empty rows": "\n,,\n" + table() + " , ,\n\n",
    "letter case": table(header=[" Strand ID", "AT", "Text "]),
    "repeated header": table() + "strand,at,text\n",
    "crlf": table().replace("\n", "\r\n"),
    "cr": table().replace("\n", "\r"),
    **{
        name: table("\t").encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "cp1252": table(";").encode("cp1252"),
    "json lines": "\n" + json.dumps(CELLS | {"tz": None}) + "\r\n",
    "json lines in utf-16": json.dumps(CELLS, ensure_ascii=False).encode("utf-16"),
    "xlsx": workbook(["Spring"], [], [None, *HEADER], [None, STRAND, NINE, TEXT]),
    "xlsx, a hair early": workbook(
        HEADER,
        [STRAND, 51196.37499999, TEXT],
        change=lambda book: setattr(book.active["B2"], "number_format", "d/m/yy h:mm"),
    ),
    "xlsx, escaped cr": workbook(HEADER, [STRAND, NINE, TEXT.replace("\n", "_x000D_\n")]),
    "xlsx, second sheet": workbook(
        HEADER, [STRAND, NINE, TEXT], change=lambda book: book.create_sheet("Notes", 0)
    ),
    "xlsx, wrong size": repacked(
        workbook(HEADER, [STRAND, NINE, TEXT]), lambda xml: xml.replace(b"A1:C2", b"A1:A1")
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_record(read, form):
    assert [(record.cells, record.problem) for record in read(SAVED[form])] == [(CELLS, None)]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "¡Mañana reunión!"),
        ("cp1251", "Привет всем"),
        ("cp1250", "Zażółć gęślą jaźń"),
        ("cp932", "明日の会議は九時からです"),
        ("cp932", "会議"),
        ("cp1252", "Bonjour à tous"),
        ("cp1250", "Schůzka začíná v devět"),
        ("cp1253", "Καλημέρα σε όλους"),
        ("cp1254", "Toplant\u0131 yar\u0131n"),
        ("cp949", "안녕하세요 회의 시작"),
        ("cp850", "Schöne Grüße für alle"),
        ("mac-roman", "La réunion commence à neuf heures"),
    ],
)
def test_a_code_page_is_guessed_aloud(read, warnings, encoding, text):
    [record] = read(f"strand,at,text\n{STRAND},now,{text}\n".encode(encoding))

    assert record.cells["text"] == text
    assert [text in warning and "--encoding" in warning for warning in warnings] == [True]


def test_a_code_page_is_guessed_from_a_last_row_below_much_ascii(read):
    rows = "strand,at,text\n" + f"{STRAND},now,Good morning\n" * 5000 + "s,now,Привет всем\n"

    assert read(rows.encode("cp1251"))[-1].cells["text"] == "Привет всем"


def test_a_named_encoding_is_obeyed(read, warnings):
    [record] = read("strand,at,text\ns,now,başlıyor\n".encode("cp1254"), "cp1254")  # noqa: RUF001

    assert (record.cells["text"], warnings) == ("başlıyor", [])  # noqa: RUF001


def test_a_cell_in_the_far_corner_of_a_sheet_is_passed_over(read):
    data = workbook(
        HEADER, ["s", "now", "Hello"], change=lambda book: book.active.cell(1_048_576, 16_384, "x")
    )

    assert [record.number for record in read(data)] == [2]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    assert [record.number for record in read("Title\n" + table() + "\ns,now,last\n")] == [3, 5]


def test_a_column_that_is_not_read_is_named(read, warnings):
    read("strand,at,text,tags,unused\ns,now,Hello,news,\n")

    assert warnings == ["These columns are ignored: 'tags'."]


@pytest.mark.parametrize(
    "text", ["=1+1", "[bold]<b>x</b>", "007", "a\0b", "a\u2028b", "\x1b$B$3$s\x1b(B", "#GO!"]
)
def test_text_stays_as_it_is(read, text):
    as_json = json.dumps({"text": text}, ensure_ascii=False)

    assert read(f"strand,at,text\ns,now,{text}\n")[0].cells["text"] == read(as_json)[0].cells["text"] == text


@pytest.mark.parametrize(("saved", "cells"), [(b"<v>Hello</v>", {"text": "Hello"}), (b"<v></v>", {})])
def test_a_formula_counts_as_its_saved_result(read, saved, cells):
    def calculate(xml):
        return (
            xml.replace(b'<c r="C2">', b'<c r="C2" t="str">').replace(b"<v />", saved).replace(b"<v/>", saved)
        )

    [record] = read(repacked(workbook(HEADER, ["s", "now", "=A1"]), calculate))

    assert (record.cells, record.problem) == ({"strand": "s", "at": "now", **cells}, None)


def test_a_date_cell_gains_no_time_of_day_and_a_number_no_decimals(read):
    [record] = read(workbook([*HEADER, "key"], ["s", date(2040, 3, 1), 42, 7.0]))

    assert record.cells == {"strand": "s", "at": "2040-03-01", "text": "42", "key": "7"}


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("[$-x-sysdate]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2040-03-01"),
        ('d "this" mmm yyyy', "2040-03-01"),
        ("[$-409]m/d/yy h:mm AM/PM", "2040-03-01 00:00:00"),
    ],
)
def test_a_cell_at_midnight_has_a_time_of_day_only_if_it_shows_one(read, shown, expected):
    def show(book):
        book.active["B2"].number_format = shown

    assert read(workbook(HEADER, ["s", date(2040, 3, 1), "Hi"], change=show))[0].cells["at"] == expected


def test_a_plain_number_counts_its_days_from_the_workbooks_own_first(read):
    rows = [*HEADER, "key"], ["s", 49734.375, "Hi", 49734]

    [record] = read(workbook(*rows, change=lambda book: setattr(book, "epoch", MAC_EPOCH)))

    assert (record.cells["at"], record.cells["key"]) == ("51196.375", "49734")


@pytest.mark.parametrize(
    ("header", "columns", "names"),
    [
        ("Channel,When,Message,Time Zone", (), ["strand", "at", "text", "tz"]),
        ("Kanal,Datum,Uhrzeit,Nachricht", (), ["strand", "date", "time", "text"]),
        ("to,Send at,Subject,Body", (), ["strand", "at", None, "text"]),
        ("strand,at,message,text", (), ["strand", "at", None, "text"]),
        ("Où,Créé le,Quand,Quoi", ("strand=où", "at=Quand", "text=Quoi"), ["strand", None, "at", "text"]),
        ("strand,at,text,zone", ("ignore=Zone",), ["strand", "at", "text", None]),
        ("strand,at,text,copy", ("text=copy",), ["strand", "at", None, "text"]),
    ],
)
def test_usual_headings_are_known_and_any_other_can_be_named(read, header, columns, names):
    [record] = read(f"{header}\n0,1,2,3\n", columns=columns)

    assert record.cells == {name: str(at) for at, name in enumerate(names) if name}


def test_a_title_that_would_do_as_a_header_yields_to_the_real_one(read):
    assert [record.cells for record in read("Date,Message\n" + table(), has_strand=True)] == [CELLS]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["at=Nowhere"], "no column 'Nowhere'"),
        (["colour=at"], "not like at=HEADER"),
        (["at=a", "at=b"], "contradicts"),
    ],
)
def test_a_column_that_cannot_be_chosen_is_refused(read, columns, cause):
    with pytest.raises(BadInput, match=cause):
        read(table(), columns=columns)


@pytest.mark.parametrize("line", ['{"a":[' + "[]," * 99, "strand,at,text\n" + "," * 99])
def test_a_huge_line_is_refused_before_it_is_parsed(read, line):
    content = (line + line[-3:] * (LARGEST_FILE // 3 - 200)).encode()
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match="longer than the limit"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 4 * LARGEST_FILE
    finally:
        tracemalloc.stop()


BAD_ROWS = {
    "more cells than the header": "strand,at,text,\ns,now,Hello, world\n",
    "never calculated": workbook([*HEADER, "tz"], ["s", "now", "Hello", "=A1"]),
    "error '#REF!'": workbook(HEADER, ["s", "now", "#REF!"]),
    "error '#NAME?'": "strand,at,text\ns,now,#NAME?\n",
    "error '#WERT!'": "strand;at;text\ns;#WERT!;Hallo\n",
    "format the cell as text": workbook(HEADER, ["s", "now", date(2040, 3, 1)]),
    "not JSON": '\n{"text": "Hello",}',
    "not a string": '\n{"text": ["Hello"]}',
    "'text' twice": '\n{"text": "a", "Text": "b"}',
    "not a JSON object": "{}\n" + "[" * 100_000,
}


@pytest.mark.parametrize("cause", BAD_ROWS)
def test_a_bad_row_is_named_with_its_cause(read, cause):
    record = read(BAD_ROWS[cause])[-1]

    assert record.number == 2
    assert cause in record.problem


SMALL = workbook(HEADER, ["s", "now", "Hello"])
BAD_FILES = {
    "is empty": lambda: " \n",
    "row 1 lacks the column 'text'": lambda: "strand;at;words\n",
    "give --strand": lambda: "when,message\n",
    "names the columns strand, at and text": lambda: "s,now,Hello\n",
    "'at' twice": lambda: "strand,at,text,At\n",
    "Row 2 has a stray double quote": lambda: 'strand,at,text\ns,now,"Hello\ns,now,World\n',
    "Row 2 has a cell that is far too long": lambda: "strand,at,text\ns,now," + "x" * 200_000,
    "line 3 is not": lambda: "strand,at,text\ns,now,très tôt\n".encode() + b"s,now,caf\xe9\n",
    "one JSON array": lambda: json.dumps([CELLS]),
    "old .xls": lambda: b"\xd0\xcf\x11\xe0" + bytes(100),
    "damaged": lambda: SMALL[:-100],
    "not an xlsx": lambda: repacked(
        SMALL, lambda xml: b'<!DOCTYPE x [<!ENTITY a "b">]>' + xml[xml.index(b"<worksheet") :]
    ),
    "hide all but one": lambda: workbook(HEADER, change=lambda book: book.copy_worksheet(book.active)),
    "limit of 20,000 rows": lambda: "strand,at,text\n" + "s,t,x\n" * (MOST_ROWS + 1),
    "A sheet has more than": lambda: repacked(
        SMALL, lambda xml: xml.replace(b"</row>", b"</row>" + b"<row><c><v>1</v></c></row>" * MOST_ROWS)
    ),
    "larger than the limit": lambda: bytes(LARGEST_FILE + 1),
    "limit of 32 MiB": lambda: repacked(SMALL, lambda xml: xml + b" " * LARGEST_UNPACKED),
    "XML tags": lambda: repacked(
        SMALL, lambda xml: xml.replace(b"</sheetData>", b"<a/>" * 2_000_000 + b"</sheetData>")
    ),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(read, cause):
    with pytest.raises(BadInput, match=cause):
        read(BAD_FILES[cause]())


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "ascii"])
def test_an_encoding_that_does_not_fit_is_refused(read, encoding):
    with pytest.raises(BadInput, match="--encoding"):
        read(table(), encoding)
