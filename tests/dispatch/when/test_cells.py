from zoneinfo import ZoneInfo

import pytest

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp
from tests.dispatch.when.cells import read_when

NOW = parse_timestamp("2030-01-01T12:00:00.000Z")
PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    ("cell", "order", "day"),
    [
        ("2040-03-04 09:00", "dmy", "2040-03-04"),
        ("2040/03/04 09:00", "dmy", "2040-03-04"),
        ("2040-03-04T08:00:00.000Z", None, "2040-03-04"),
        ("04/03/2040 9:00", "dmy", "2040-03-04"),
        ("3/4/40 9:00 AM", "mdy", "2040-03-04"),
        ("40-03-04 09:00", "ymd", "2040-03-04"),
        ("4. 3. 2040 9:00", "dmy", "2040-03-04"),
        ("13.03.2040 09:00:00", None, "2040-03-13"),
        ("3/13/2040 9:00\u202fAM", None, "2040-03-13"),
        ("03/03/2040 09:00", None, "2040-03-03"),
        ("4-Mar-40 9:00", None, "2040-03-04"),
        ("Sunday, March 4, 2040 9:00 AM", None, "2040-03-04"),
        ("2040年3月4日 9:00", None, "2040-03-04"),
        ("\uff14/\uff13/\uff12\uff10\uff14\uff10 \uff19:\uff10\uff10", "dmy", "2040-03-04"),
        ("Sonntag, 4. März 2040 09:00", None, "2040-03-04"),
        ("04-mars-40 09:00", None, "2040-03-04"),
        ("4. Mrz 40 9:00", None, "2040-03-04"),
        ("13.3.2040 klo 9.00", None, "2040-03-13"),
        ("2040-03-04 09.00.00", None, "2040-03-04"),
        ("2040. 03. 04. 9.00", None, "2040-03-04"),
        ("13/03/2040 9:00:00 a.\u00a0m.", None, "2040-03-13"),
        ("Sun, 04 Mar 2040 10:00:00 +0200", None, "2040-03-04"),
        ("51196.375", None, "2040-03-01"),
        ("51196,375", None, "2040-03-01"),
    ],
)
def test_a_date_is_the_same_however_it_is_spelled(cell, order, day):
    when = read_when(cell, NOW, PARIS, order)

    assert (format_timestamp(when.instant), when.refusal) == (f"{day}T08:00:00.000Z", None)
    assert when.identity == when.instant


@pytest.mark.parametrize(
    ("cell", "order", "cause"),
    [
        ("03/04/2040 9:00", None, "--date-order dmy for 2040-04-03 or --date-order mdy for 2040-03-04"),
        ("31/12/30 9:00", None, "--date-order ymd for 2031-12-30"),
        ("13/03/2040 9:00", "mdy", "not a date in the order mdy"),
        ("30/02/2040 9:00", None, "not a date"),
    ],
)
def test_a_date_is_never_guessed(cell, order, cause):
    with pytest.raises(BadInput, match=cause):
        read_when(cell, NOW, PARIS, order)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("51196", "no time of day"), ("2040-03-25 02:30", "is skipped"), ("2029-03-01 09:00", "in the past")],
)
def test_a_time_that_cannot_be_scheduled_says_why(cell, cause):
    assert cause in read_when(cell, NOW, PARIS, None).refusal


@pytest.mark.parametrize("cell", ["13/03/2040 25:00", "13-Mar-29 9:00", "51196", "13.03.2040 9:00-10:00"])
def test_a_refusal_quotes_the_cell_as_it_was_typed(cell):
    assert read_when(cell, NOW, PARIS, None).refusal.startswith(repr(cell))


def test_a_year_that_may_be_buddhist_is_doubted():
    assert "write 2040" in read_when("13/3/2583 9:00", NOW, PARIS, None).doubts[0]


@pytest.mark.parametrize("cell", ["in 2h", "today 9pm", "mon 14:30", "1 March noon", "2030-01-02 09:00"])
def test_a_time_keeps_its_identity_as_the_clock_moves_on(cell):
    later = parse_timestamp("2030-03-01T22:00:00.000Z")

    assert read_when(cell, NOW, PARIS, None).identity == read_when(cell, later, PARIS, None).identity
