"""Columns that make up a row's time and destination are read, or else the row is refused."""

import pytest

from tests.support.commands import TARGET, refuse, said, succeed

NINE = "2040-03-15T09:00:00.000Z"


@pytest.fixture
def box(make_box):
    """Only a Station with a change feed lists its Realms, which names need."""
    return make_box()


@pytest.fixture
def check(alice, run_import):
    """A dry run of one row, which has a text and goes to the default Strand."""

    def check(cells, *options):
        header, options = ",".join(["text", *cells]), ("--strand", alice.strand_id, "--dry-run", *options)
        return run_import([("Hi", *cells.values())], *options, "--tz", "UTC", header=header)

    return check


COMBINED = [
    {"date": "15.03.2040", "time": "9:00"},
    {"Day": "Mar 15, 2040", "Hour": "9", "AM/PM": "AM"},
    {"date": "2040-03-15", "at": "9am"},
    {"at": "2040-03-15", "time": "900"},
    {"at": "2040-03-15 00:00:00", "time": "1899-12-30 09:00:00"},
    {"date": "51210", "time": "0.375"},
    {"date": "3/15/2040 12:00 AM", "time": "9:00 AM"},
    {"day": "Thursday", "date": "2040-03-15", "time": "09:00"},
    {"date": "2040-03-15", "time": "18:00", "zone": "Asia/Tokyo"},
    {"when": "2040-03-15 11:00", "UTC offset": "+02:00"},
    {"at": "2040-03-15 09:00", "date": "15 March 2040", "time": "9am", "when": "2040-03-15T09:00Z"},
    {"at": "2040-03-15 09:00", "time": "5 min read", "created": "2039-01-01"},
]


def test_a_day_a_time_and_a_zone_in_separate_columns_make_one_time(check):
    documents = [check(cells).json for cells in COMBINED]

    assert [each["problems"] or each["items"][0]["due_at"] for each in documents] == [NINE] * len(COMBINED)


REFUSED = [
    ({"at": "2040-03-15 09:00", "date": "2040-03-16"}, "'date' is '2040-03-16'"),
    ({"at": "2040-03-15 09:00", "time": "10:00"}, "'time' is '10:00'"),
    ({"at": "in 2h", "date": "2040-03-16"}, "does not agree"),
    ({"day": "Friday", "date": "2040-03-15", "time": "09:00"}, "'day' is 'Friday'"),
    ({"at": "09:00", "date": "the ides"}, "'the ides' is not a time"),
    ({"at": "2040-03-15 00:00", "time": "nineish"}, "'nineish' is not a time"),
    ({"at": "09:00", "Päivä": "15.3.2040"}, "--column 'date=Päivä'"),
    ({"at": "2040-03-15 00:00", "Kello": "9:00"}, "--column 'time=Kello'"),
    ({"at": "2040-03-15 09:00", "Office": "Asia/Tokyo"}, "--column 'tz=Office'"),
    ({"at": "2040-03-15 09:00", "tz": "UTC", "zone": "Asia/Tokyo"}, "would change its time"),
    ({"at": "2040-03-15 09:00", "delay": "2h"}, "--column 'ignore=delay'"),
    ({"at": "09:00", "year": "2040", "month": "3"}, "--column 'ignore=year'"),
    ({"date": "2040-03-15"}, "no time of day"),
    ({"date": "2040-03-15 00:00:00"}, "no time of day"),
    ({"at": "2040-03-15 00:00:00", "time": ""}, "no time of day"),
    ({"at": "2040-03-15 09:00", "Zone": "North"}, "--column 'ignore=Zone'"),
    ({"date": "", "time": "09:00"}, "no day in 'date'"),
    ({"date": "2040-03-15", "time": "14:00-15:00"}, "range"),
]


def test_no_column_that_says_otherwise_about_the_time_is_passed_over(check):
    for cells, cause in REFUSED:
        ran = check(cells)
        assert (ran.status, cause in said(ran)) == (2, True), (cells, ran.err)


def test_a_column_can_be_named_or_passed_over_and_a_day_be_given_a_time(check):
    runs = [
        check({"at": "09:00", "Päivä": "15.3.2040"}, "--column", "date=Päivä"),
        check({"at": "2040-03-15 09:00", "date": "2039-01-01"}, "--column", "ignore=date"),
        check({"date": "2040-03-15"}, "--time", "9am"),
        check({"at": "2040-03-15 09:00"}, "--time", "5pm"),
    ]

    assert [(ran.err, ran.json["items"][0]["due_at"]) for ran in runs] == [("", NINE)] * 4


def test_a_second_column_that_names_another_strand_is_refused(alice, check):
    other, at = alice.add_strand(title="Random"), "2040-03-15 09:00"

    for heading, value in (("channel", "#random"), ("Moved to", other)):
        assert "names another Strand" in check({"strand": alice.strand_id, "at": at, heading: value}).err
    for harmless in ("Random", "email"):
        assert check({"strand": other, "at": at, "channel": harmless}).status == 0


def test_a_strand_by_title_is_the_same_row_as_by_id(alice, run_import):
    strand_id = alice.add_strand(title="Random")

    [item] = run_import([("#random", "in 1h", "Hi")]).json["items"]

    assert alice.app.read(item["id"])["message_payload"]["strand_id"] == strand_id
    assert run_import([(strand_id, "in 1h", "Hi")]).json["counts"]["existing"] == 1
    assert "no Strand called 'Radnom'" in run_import([("Radnom", "in 1h", "Hi")]).err


def test_markdown_and_replies_are_sent_as_by_the_send_command(rig, alice, run_import):
    rows = [(alice.strand_id, "in 1h", "*a*", "", TARGET), (alice.strand_id, "in 1h", "*b*", "no", "")]
    options = ("--strand", alice.strand_id, "--at", "in 2h")

    items = run_import(rows, "--markdown", header="strand,at,text,markdown,reply to").json["items"]

    sent = [
        succeed(rig, "send", "*a*", *options, "--markdown", "--reply-to", TARGET),
        succeed(rig, "send", "*b*", *options),
    ]
    payloads = [alice.app.read(each["id"])["message_payload"] for each in (*items, *sent)]
    assert payloads[:2] == payloads[2:]


def test_a_doubtful_time_is_warned_of_with_its_row_until_it_is_imported(alice, run_import):
    rows = [(alice.strand_id, "in 1h", "Hi"), (alice.strand_id, "15.03.2040 3:30", "Hi")]

    assert "Row 3 is doubtful: '15.03.2040 3:30' is read as 03:30" in run_import(rows).err
    assert run_import(rows).err == ""


def test_a_row_that_repeats_starts_one_series(rig, alice, run_import):
    rows = [
        (alice.strand_id, "2040-03-15 09:00", "Hi", "every other monday"),
        (alice.strand_id, "2040-03-15 09:00", "Once", "no"),
    ]

    first, again = (run_import(rows, "--tz", "UTC", header="strand,at,text,repeat").json for _ in range(2))

    [series] = succeed(rig, "series", "list")["items"]
    assert (series["next"]["due_at"], series["next"]["id"]) == (
        "2040-03-19T09:00:00.000Z",
        first["items"][0]["id"],
    )
    assert [item["series"] for item in first["items"]] == [series["id"], None]
    assert (again["counts"]["existing"], len(alice.entries)) == (2, 2)


TEXTS = ["=1+1", "'quoted", "  padded\n", "#N/A", 'a, b; "c" \\n\nd', "é" * 100]


@pytest.mark.parametrize("name", ["agenda.csv", "agenda.ics"])
def test_an_exported_agenda_adds_nothing_until_its_messages_are_cancelled(rig, alice, tmp_path, name):
    def agenda():
        return [(item["text"], item["due_at"][:19]) for item in succeed(rig, "agenda")["items"]]

    options = ("--strand", alice.strand_id, "--at")
    sent = [succeed(rig, "send", text, *options, f"in {hours}h") for hours, text in enumerate(TEXTS, 1)]
    succeed(rig, "send", "Daily", *options, "in 12h", "--repeat", "daily")
    succeed(rig, "remind", "the dentist", "--at", "in 30h")
    before = agenda()
    succeed(rig, "agenda", "--out", tmp_path / name)

    ran = rig.cli("import", tmp_path / name, "--json")
    assert (ran.json["counts"]["created"], said(ran)) == (
        0,
        "Warning: Left out, as a reminder or a pin: 1 row.",
    )

    for each in sent:
        succeed(rig, "cancel", each["id"])
    assert succeed(rig, "import", tmp_path / name)["counts"]["created"] == len(TEXTS)
    assert agenda() == before


def test_a_default_time_is_a_time_of_day(rig, alice, write_csv):
    refuse(rig, 2, "not a time of day", "import", write_csv([]), "--time", "tomorrow")
