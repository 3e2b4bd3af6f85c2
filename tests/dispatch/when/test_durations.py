from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.errors import BadInput
from dispatch.when.durations import format_duration, parse_duration

seeded = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("500ms", 500),
        ("0s", 0),
        ("30s", 30_000),
        ("24h", 86_400_000),
        ("7d", 604_800_000),
        ("1.5s", 1_500),
        ("1.001s", 1_001),
        (".5h", 1_800_000),
        ("1h30m", 5_400_000),
        ("90 minutes", 5_400_000),
        ("1 hour and 30 minutes", 5_400_000),
        ("  1H,  30 Min ", 5_400_000),
        ("an hour", 3_600_000),
        ("2 weeks", 1_209_600_000),
    ],
)
def test_a_duration_is_read_as_milliseconds(text, expected):
    assert parse_duration(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("30", "no unit"),
        ("1.5", "no unit"),
        ("-5s", "negative"),
        ("3 months", "no fixed length"),
        ("1y", "no fixed length"),
        ("99999999999999999999d", "more than 100 years"),
        ("0.5ms", "splits a millisecond"),
        ("9" * 5000 + "s", "too long"),
        *[(text, "not a duration") for text in ["", "h", "1h30", "1m30m", "5s1h", "1h-5m", "1e3s", "1,5h"]],
        *[(text, "not a duration") for text in ["nan", "inf s", "5 parsecs", "\u0665s", "1.2.3s"]],
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_duration_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_duration(text)


@pytest.mark.parametrize(
    ("duration", "expected"),
    [
        (250, "250 ms"),
        (90_000, "1 min 30 s"),
        (7_199_990, "2 h"),
        (7_530_000, "2 h 5 min"),
        (86_460_000, "1 d"),
        (273_600_000, "3 d 4 h"),
    ],
)
def test_a_duration_is_shown_in_its_two_leading_units(duration, expected):
    assert format_duration(duration) == expected


@seeded
@given(st.text() | st.text("0123456789.,-+ smhdwan"))
def test_any_text_gives_a_sane_duration_or_a_refusal(text):
    with suppress(BadInput):
        assert 0 <= parse_duration(text) <= 36_525 * 86_400_000
