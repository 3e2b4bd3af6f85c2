"""What the forms do at their edges. `test_in_chromium.py` has their everyday use."""

import html
import re
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from dispatch.model.deliveries import Kind
from dispatch.protocol.timestamps import to_datetime
from tests.support.commands import send, succeed
from tests.support.web import said_on
from worker.web.console.fleet.overview import Lateness
from worker.web.console.words import Calendar


def fields_of(reply):
    """As a browser would send them if nothing were touched."""
    inputs = re.findall(r'<input (?![^>]*checkbox)[^>]*name="(\w+)" value="([^"]*)"', reply.text)
    areas = re.findall(r'<textarea [^>]*name="(\w+)"[^>]*>\n(.*?)</textarea>', reply.text, re.DOTALL)
    return {name: html.unescape(value).replace("\n", "\r\n") for name, value in inputs + areas}


def text_of(rig, delivery_id):
    return succeed(rig, "show", delivery_id, "--reveal")["text"]


def test_the_same_form_sent_twice_schedules_once_and_a_changed_one_again(rig, alice, hers):
    form = fields_of(hers.get("/console/compose")) | {
        "text": "a\r\nb",
        "strand": alice.strand_id,
        "at": "in 1h",
    }

    assert hers.submit("/console/compose", **form).url == hers.submit("/console/compose", **form).url
    assert [text_of(rig, each.id) for each in rig.deliveries()] == ["a\nb"]
    hers.submit("/console/compose", **form | {"text": "c"})
    assert len(rig.deliveries()) == 2


def test_an_edit_keeps_what_another_device_changed_in_a_field_that_was_left_alone(rig, alice, hers):
    message = send(rig, alice, "\nfirst\nlines")
    path = f"/console/deliveries/{message}/edit"
    form = fields_of(hers.get(path))
    assert "Nothing was changed" in said_on(hers.submit(path, **form))
    alice.app.edit(message, text="from the phone")

    hers.submit(path, **form | {"at": "2040-01-02 09:00 UTC"})

    assert text_of(rig, message) == "from the phone"
    assert succeed(rig, "show", message)["due_at"].startswith("2040-01-02T09:00")


@pytest.mark.parametrize(("own", "hour"), [(None, 0), ("America/New_York", 14)])
def test_times_are_in_the_holders_zone_or_else_the_browsers(own, hour, web, rig, box):
    rig.add(box.add_holder("alice").bundle | ({"timezone": own} if own else {}))
    browser = web.sign_in(web.token("alice"))
    browser.cookies.set("sendlater_zone", "Asia/Tokyo")

    page = browser.submit("/console/reminders/new", text="x", at="2040-01-02 09:00")

    assert to_datetime(rig.deliveries(Kind.REMINDER)[0].due_at).hour == hour
    assert f"Times are in {own or 'Asia/Tokyo'}." in said_on(page)


def test_a_form_that_the_station_is_down_for_keeps_every_field(rig, box, alice, hers):
    form = {"text": "Hello", "strand": alice.strand_id, "at": "friday 9am", "repeat": "daily", "count": "3"}
    box.go_down()

    reply = hers.post("/console/compose", data=form)

    assert (reply.status_code, "cannot be reached" in said_on(reply)) == (502, True)
    assert form.items() <= fields_of(reply).items()
    assert rig.deliveries() == []


def test_a_private_address_is_refused_as_a_channel(rig, hers, receiver):
    reply = hers.post("/console/channel", data={"address": receiver.url})

    assert (reply.status_code, "is private" in said_on(reply)) == (422, True)
    assert fields_of(reply)["address"] == receiver.url
    assert rig.client.holder("alice").channel is None


def test_a_fleet_that_only_relays_shows_states_and_no_text(make_web, rig, alice):
    message, web = send(rig, alice, "zebra"), make_web(rig, relay_only=True)
    browser = web.sign_in(web.token("alice"))

    pages = [said_on(browser.get(f"/console/{page}")) for page in ("agenda", f"deliveries/{message}")]

    assert [("RELAY_ONLY" in page, "zebra" in page) for page in pages] == [(True, False)] * 2
    assert "Scheduled" in pages[1]


def test_following_a_delivery_shows_no_text_and_so_adds_nothing_to_the_audit(rig, alice, hers):
    message, before = send(rig, alice, "zebra"), len(rig.client.audit(None, 99))

    reply = hers.get(f"/console/deliveries/{message}", headers={"X-Refresh": "1"})

    assert (reply.status_code, "zebra" in reply.text, len(rig.client.audit(None, 99))) == (200, False, before)


def test_a_crowded_week_goes_on_where_its_page_ends(rig, alice, hers):
    send(rig, alice, "tick", "--repeat", "every 5 minutes", "--count", 320, "--tz", "UTC")

    first = hers.get("/console/agenda")
    rest = hers.get(html.unescape(re.search(r'href="([^"]+)">Go on with 20 more', first.text)[1]))

    assert [page.text.count('class="entry"') for page in (first, rest)] == [300, 20]


def test_a_bulk_action_leaves_what_came_to_match_after_its_preview_or_ceased_to(web, rig, alice):
    operator, chosen = web.sign_in(web.token(None)), {"action": "cancel", "scope": "all", "until": "in 5h"}
    previewed, moved = send(rig, alice, "a"), send(rig, alice, "b")
    form = fields_of(operator.get("/console/bulk", params=chosen))
    later = send(rig, alice, "c")
    succeed(rig, "edit", moved, "--at", "in 9h")

    page = said_on(operator.submit("/console/bulk", **form))

    assert [rig.delivery(each).state for each in (previewed, moved, later)] == [
        "cancelled",
        *["scheduled"] * 2,
    ]
    assert "Cancelled 1 delivery." in page
    assert "Left alone: 1 that no longer matched." in page


def test_lateness_is_ranked_and_plotted_on_a_logarithmic_scale(rig, alice):
    view = rig.delivery(send(rig, alice))

    lateness = Lateness.of([replace(view, due_at=n, finished_at=n + 10 * n) for n in range(1, 101)])

    assert (lateness.median, lateness.p95, lateness.worst) == (500, 950, 1000)
    assert (lateness.dots[0], lateness.dots[-1]) == ((0, 66.7, 10), (100, 0, 1000))


def test_the_two_halves_of_a_repeated_hour_are_told_apart():
    calendar, first = Calendar(0, ZoneInfo("Europe/Berlin")), 1824942600_000

    assert [calendar.exactly(at) for at in (first, first + 3600_000)] == [
        "2027-10-31T02:30:00+02:00",
        "2027-10-31T02:30:00+01:00",
    ]
