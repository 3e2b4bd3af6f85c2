from zoneinfo import ZoneInfo

import pytest

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp
from dispatch.when.cells import read_when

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


@pytest.mark.parametrize("cell", ["in 2h", "today 9pm", "mon 14:30", "1 March noon", "2030-01-02 09:00"])
def test_a_time_keeps_its_identity_as_the_clock_moves_on(cell):
    later = parse_timestamp("2030-03-01T22:00:00.000Z")

    assert read_when(cell, NOW, PARIS, None).identity == read_when(cell, later, PARIS, None).identity
