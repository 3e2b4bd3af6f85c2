import json
import re

import pytest

from dispatch.when.durations import HOUR, MINUTE
from persistence import tables
from tests.support.browser import open_browser
from tests.support.waiting import wait_until
from tests.worker.report.history import START, attempt, window, write_incident

HOME = "\ue011"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("browser")) as opened:
        yield opened


@pytest.fixture
def show(rig, browser, tmp_path):
    def show(*arguments):
        ran = rig.cli("report", *arguments, "--json", "--out", tmp_path / "report.html")
        browser.open(tmp_path / "report.html")
        return ran.json

    yield show
    assert browser.complaints() == []


def test_the_timeline_holds_what_waited_ended_and_went_wrong_in_each_step(any_rig, any_history, tmp_path):
    alice = any_history.holder("alice")
    slow = any_history.delivery(alice, START + MINUTE, late=2 * MINUTE)
    tries = [(1, START + MINUTE, "retryable", "http_502"), (2, START + 3 * MINUTE, "duplicate")]
    any_history.insert(tables.attempts, [attempt(slow, *made) for made in tries])
    any_history.delivery(alice, START + 2 * MINUTE, "cancelled", late=-HOUR, reason="plan_deleted")
    any_history.delivery(alice, START + 4 * MINUTE, late=9 * HOUR)

    assert any_rig.cli("report", *window(5), "--out", tmp_path / "report.html").status == 0

    page = (tmp_path / "report.html").read_text()
    steps = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["steps"]
    assert [step["waiting"] for step in steps] == [0, 1, 1, 0] + [1] * 296
    assert [step["ended"] for step in steps[:5]] == [{}, {}, {"cancelled": 1}, {"sent": 1}, {}]
    assert [[r["reason"] for r in step["reasons"]] for step in steps[1:4]] == [
        ["http_502"],
        ["plan_deleted"],
        [],
    ]
    assert steps[3]["worst_lateness_ms"] == 2 * MINUTE


def test_the_page_shows_the_same_figures_as_the_json_and_fetches_nothing(history, browser, show):
    write_incident(history)
    history.delivery(history.holder("unreached"), START, "failed", reason="no_channel", kind="notice")

    found = show(*window(12))

    names = ("due", "sent", "cancelled", "expired", "failed", "unknown", "pending")
    assert browser.texts("#tiles b")[:7] == [f"{found['total'][name]:,}" for name in names]
    assert browser.text("#verdict") == "Adds up to the database's 1,501"
    assert browser.text("#notices") == "Notices to holders are counted apart: 1 failed (no_channel 1)."
    assert browser.texts("#periods tr.gap td:first-child") == ["2025-03-10 11:00 UTC", "2025-03-10 12:00 UTC"]
    assert (browser.count("#outcomes-chart rect.sent"), browser.count("#outcomes-chart rect.gap")) == (12, 2)
    assert browser.count("#lateness-chart circle.p99") == 12
    assert browser.count("[src], [href]") == 0
    assert browser.evaluate("performance.getEntriesByType('resource')") == []


def test_the_timeline_plays_an_incident_back(history, browser, show):
    write_incident(history)
    show(*window(12))
    assert browser.text("#clock") == "2025-03-10 12:25:00 UTC"
    assert int(browser.text("#waiting")) > 50

    browser.press("#position", HOME)
    assert (browser.text("#clock"), browser.text("#waiting")) == ("2025-03-10 06:05:00 UTC", "0")

    browser.click("#trouble")
    assert browser.text("#clock") == "2025-03-10 11:15:00 UTC"
    assert "Sync incomplete for 8 holders" in browser.text("#happenings")
    assert "failed attempts: unreachable" in browser.text("#happenings")

    browser.click("#play")
    wait_until(lambda: browser.text("#clock") > "2025-03-10 13:00", what="the incident to play out")
    assert browser.texts("#happenings .gap") == []
    assert int(browser.text("#waiting")) < 5


def test_names_and_reasons_stay_text(history, browser, show):
    markup = "</script><!--<i id=planted>$data & more</i>"
    history.delivery(history.holder(markup), START, "failed", reason=markup)

    show(*window(1), "--holder", markup)
    browser.click("#trouble")

    assert browser.count("#planted") == 0
    assert all(markup in browser.text(place) for place in ("#subject", "#reasons", "#happenings"))


def test_an_empty_database_makes_a_page_of_zeros(browser, show):
    show("--since", "500ms")

    assert browser.texts("#tiles b") == ["0"] * 7 + ["\N{EN DASH}"] * 2
    assert "no holder" in browser.text("#periods")


def test_a_page_that_does_not_add_up_says_so(history, browser, show):
    history.delivery(history.holder("alice"), START, "mislaid")

    show(*window(1))

    assert browser.text("#verdict").startswith("Does not add up")
    assert "Unexplained (mislaid)" in browser.text("#accounts")
