"""What an operator and a sender hear of a peak that a Station's limit will delay."""

import time

import pytest

from tests.support.commands import HOUR, refuse, said, succeed
from tests.support.doctor import gauge
from tests.support.waiting import wait_until

NINE = time.strftime("%Y-%m-%dT09:00:00", time.gmtime(time.time() + 24 * HOUR))


def crowd(rig, box, count, name="alice"):
    """Three messages a second from nine tomorrow, which is too few to share a confirm."""
    holder = rig.enrol(box, name)
    nine = time.time() // (24 * HOUR) * 24 * HOUR + 33 * HOUR
    for number in range(count):
        holder.app.schedule(f"message {number}", nine + number // 3)
    rig.sync()
    return holder


def send(rig, holder, at, *options):
    ran = rig.cli("send", "one more", "--strand", holder.strand_id, "--at", at, "--tz", "UTC", *options)
    assert ran.status == 0, ran.err
    return ran


@pytest.fixture
def tight_box(make_box):
    return make_box(rate_limit=100)


def test_a_peak_is_listed_with_the_limit_that_would_cure_it(any_rig, tight_box):
    crowd(any_rig, tight_box, 60)

    [peak] = succeed(any_rig, "forecast")["items"]

    assert (peak["station_url"], peak["at"][:16]) == (tight_box.url, NINE[:16])
    assert 45 <= peak["late_by_seconds"] <= 61
    assert (peak["limit_per_minute"], peak["needed_per_minute"]) == (100, 140)
    assert tight_box.url in any_rig.cli("forecast").out
    assert succeed(any_rig, "forecast", "--until", "2h")["items"] == []
    for name, labels in (("forecast", {}), ("station_forecast", {"station": tight_box.url})):
        metric = wait_until(lambda: gauge(any_rig, f"{name}_lateness_seconds", **labels))  # noqa: B023
        assert round(metric) == peak["late_by_seconds"]


def test_what_fits_the_limit_or_is_paused_makes_no_peak(rig, tight_box, make_box):
    crowd(rig, make_box(rate_limit=300), 60, "bob")
    crowd(rig, tight_box, 60)
    succeed(rig, "holder", "pause", "alice")

    assert "No known limit will delay anything" in rig.cli("forecast").out
    wait_until(lambda: gauge(rig, "forecast_lateness_seconds") == 0)


def test_a_station_with_no_known_limit_is_not_passed_off_as_well(rig, make_box):
    crowd(rig, hidden := make_box(advertise_limit=False), 1)

    assert succeed(rig, "forecast")["stations_without_limit"] == [hidden.url]


@pytest.mark.parametrize(("until", "words"), [("yesterday", "in the past"), ("in 40 days", "a month")])
def test_a_span_that_cannot_be_forecast_is_refused(rig, until, words):
    refuse(rig, 2, words, "forecast", "--until", until)


def test_send_warns_only_of_a_message_that_falls_into_the_peak(rig, tight_box):
    alice = crowd(rig, tight_box, 60)

    assert "some will be about" in said(send(rig, alice, f"{NINE[:-2]}18"))
    assert "late" not in said(send(rig, alice, NINE.replace("T09", "T10")))


def test_import_warns_of_the_peak_that_it_would_make(rig, tight_box, tmp_path):
    alice = crowd(rig, tight_box, 0)
    rows = (f"{NINE}Z,{alice.strand_id},message {number}\n" for number in range(200))
    (file := tmp_path / "plans.csv").write_text("at,strand,text\n" + "".join(rows))

    ran = rig.cli("import", file, "--dry-run")

    assert ran.status == 0
    assert f"200 deliveries share {tight_box.url}'s limit of 100 requests a minute" in said(ran)
