from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol.timestamps import format_timestamp, from_datetime, parse_timestamp, to_datetime
from tests.support.samples import instants, refusal, seeded


@seeded
@given(instants, instants)
def test_timestamps_read_back_and_sort_as_their_instants(one, other):
    assert parse_timestamp(format_timestamp(one)) == one
    assert (format_timestamp(one) < format_timestamp(other)) == (one < other)


@seeded
@given(instants, st.integers(0, 999))
def test_microseconds_are_floored(instant, microseconds):
    assert from_datetime(to_datetime(instant) + timedelta(microseconds=microseconds)) == instant


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01T24:00:00.000Z",
        "2027-03-01T23:59:60.000Z",
        "0000-01-01T00:00:00.000Z",
        "2027-03-01T09:00:00Z",
        "2027-03-01T09:00:00.000+00:00",
        "2027-03-01T09:00:00.000Z\n",
        "\u0662027-03-01T09:00:00.000Z",
        1_800_000_000_000,
    ],
)
def test_any_other_spelling_of_a_timestamp_is_refused(text):
    refusal(parse_timestamp, text)
