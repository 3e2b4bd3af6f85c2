"""Each job of the console in a real browser, against one server and one running engine.

They are in one file since Playwright keeps an event loop running, beside which no asynchronous test can.
"""

import itertools
import os
import re
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from sandbox import Sandbox, faults
from tests.support.browser import CHROMIUM, ONLY_LOOPBACK, installed
from tests.support.pipeline import gate, reach, texts
from tests.support.rig import Rig
from tests.support.waiting import wait_until
from tests.support.web import Web

pytestmark = pytest.mark.system

MARKUP = """</textarea></option><img src=x onerror="document.title='x'"><script>alert(1)</script>{{7*7}}"""
_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed(*CHROMIUM), args=ONLY_LOOPBACK)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with ExitStack() as stack:
        patch, home = stack.enter_context(pytest.MonkeyPatch.context()), tmp_path_factory.mktemp("console")
        for name in [name for name in os.environ if name.startswith("SENDLATER_")]:
            patch.delenv(name)
        rig = stack.enter_context(
            Rig(f"sqlite:///{home}/db", patch, None, home=home, allow_private="127.0.0.1/32")
        )
        rig.start()
        yield stack.enter_context(Web(rig))


@dataclass
class Person:
    page: object
    url: str

    def open(self, path):
        self.page.goto(f"{self.url}/console/{path}")

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def press(self, name, confirm=False):
        self.page.get_by_role("main").get_by_role("button", name=name).first.click()
        if confirm:
            self.page.get_by_role("dialog").get_by_role("button", name=name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, **values):
        for label, value in values.items():
            self.field(label.replace("_", " ")).fill(value)

    def sees(self, words, within="main"):
        expect(self.page.locator(within)).to_contain_text(words)

    def check_page(self):
        """On a desktop in the light, and on a phone in the dark."""
        for width, scheme in ((390, "dark"), (1200, "light")):
            self.page.set_viewport_size({"width": width, "height": 800})
            self.page.emulate_media(color_scheme=scheme)
            found = Axe().run(self.page).response["violations"]
            serious = [
                (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
            ]
            assert serious == [], self.page.url
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, self.page.url


@pytest.fixture
def visit(browser, served):
    """Opens a window. A script's error, a refusal by the content policy or a request elsewhere fails the test."""
    complaints = []

    def open_window(url=served.url, **options):
        context = browser.new_context(timezone_id="Europe/Berlin", **options)
        stack.callback(context.close)
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on(
            "console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text)
        )
        page.on("request", lambda request: request.url.startswith(url) or complaints.append(request.url))
        return Person(page, url)

    with ExitStack() as stack:
        yield open_window
    assert complaints == []


@pytest.fixture
def sign_in(visit, served):
    def as_owner_of(holder, **options):
        person = visit(**options)
        person.open("")
        person.fill(Token=served.token(holder and holder.name))
        person.press("Sign in")
        person.sees("Agenda" if holder else "Overview", "h1")
        return person

    return as_owner_of


@pytest.fixture
def station(served):
    with Sandbox(rate_limit=300) as box:
        yield box
        served.rig.client.resume()
        for holder in served.rig.client.holders():
            served.rig.client.remove_holder(holder)


@pytest.fixture
def holder(served, station):
    return served.rig.enrol(station, f"holder{next(_NUMBERS)}")


def plan(served, holder, text, seconds, strand_id=None):
    plan_id = holder.app.schedule(text, time.time() + seconds, strand_id)
    wait_until(lambda: served.rig.delivery(plan_id))
    return plan_id


def test_a_message_is_written_edited_and_sent_now(sign_in, holder):
    person = sign_in(holder)
    person.sees("Nothing is planned")
    person.check_page()

    person.follow("New message")
    person.field("Conversation").select_option(holder.strand_id)
    person.fill(Message="Good morning", When="2040-07-02 9am")
    person.sees("Mon 2 Jul 2040, 09:00 Europe/Berlin", "#reading")
    person.press("tomorrow 9am")
    expect(person.page.locator("#reading")).not_to_contain_text("2040")
    person.check_page()
    person.press("Schedule")
    person.sees("Message scheduled for")
    person.follow("Agenda")
    person.sees(re.compile(r"Tomorrow.*09:00\s+Good morning.*General", re.DOTALL))
    person.check_page()

    person.follow("Good morning")
    person.follow("Edit")
    person.fill(Message="Good day\nto you")
    person.press("Save")
    person.sees("Your changes are saved")
    person.press("Send now", confirm=True)
    person.sees("Sent", "h1")
    person.sees("Delivered")
    person.check_page()
    assert texts(holder) == ["Good day\nto you"]


def test_a_cancel_asks_first(sign_in, served, holder):
    plan_id, person = plan(served, holder, "I quit", 3600), sign_in(holder)
    person.follow("I quit")

    person.press("Cancel message")
    person.check_page()
    person.page.keyboard.press("Escape")
    assert served.rig.delivery(plan_id).state == "scheduled"
    person.press("Cancel message", confirm=True)

    person.sees("Cancelled", "h1")
    assert served.rig.delivery(plan_id).state == "cancelled"


def test_the_keyboard_alone_signs_in_schedules_and_mends_a_refused_form(visit, served, holder):
    def tab_to(name):
        for _ in range(30):
            keys.press("Tab")
            if (
                person.page.evaluate("document.activeElement.innerText.trim() || document.activeElement.id")
                == name
            ):
                return
        pytest.fail(f"Tab never reaches {name}")

    person = visit()
    keys = person.page.keyboard
    person.open("")
    expect(person.field("Token")).to_be_focused()
    keys.type("slt_wrong\n")
    person.sees("That token is not known", "[role=alert]")
    person.check_page()
    tab_to("token")
    keys.type(served.token(holder.name) + "\n")
    person.sees("Agenda", "h1")
    tab_to("New message")
    keys.press("Enter")
    person.page.wait_for_url("**/compose")
    tab_to("Refresh the list")
    for key in ("Tab", "ArrowDown", "Tab"):
        keys.press(key)
    keys.type("By keyboard")
    tab_to("at")
    keys.type("whenever\n")

    expect(person.page.get_by_role("alert")).to_be_focused()
    expect(person.field("Conversation")).to_have_value(holder.strand_id)
    expect(person.field("When")).to_have_value("whenever")
    person.sees("'whenever'", "#reading")
    person.check_page()
    tab_to("at")
    keys.type("in 1s")
    keys.press("Control+Enter")
    person.sees("Sent", "h1")
    assert texts(holder) == ["By keyboard"]


def test_a_series_is_started_skipped_edited_paused_and_stopped(sign_in, served, holder):
    def coming():
        [series] = served.rig.client.all_series(holder.name)
        return [time.strftime("%d %H:%M", time.gmtime(each.due_at / 1000)) for each in series.coming(0, 2)]

    person = sign_in(holder)
    person.follow("Series")
    person.follow("New series")
    person.field("Conversation").select_option(holder.strand_id)
    person.fill(Message="Stand-up", When="2040-01-06 9am")
    person.sees(re.compile(r"Every weekday at 09:00.*Then Mon 9 Jan 2040", re.DOTALL), "#reading")
    person.press("Schedule")
    person.sees("The series has started")

    person.press("Skip Fri 6 Jan")
    person.sees("Skipped.")
    person.fill(From="2040-01-09", Through="2040-01-11")
    person.press("Skip these days")
    person.sees("Mon 9 Jan 2040 to Wed 11 Jan 2040")
    assert coming() == ["12 08:00", "13 08:00"]
    person.check_page()
    person.press("Bring back Mon 9 Jan 2040 to")
    person.sees("Brought back")
    assert coming() == ["09 08:00", "10 08:00"]

    person.follow("Edit")
    person.fill(When="10:30")
    person.sees("Every weekday at 10:30", "#reading")
    person.check_page()
    person.press("Save")
    person.sees("Your changes hold")
    assert coming() == ["09 09:30", "10 09:30"]
    for button, state in (("Pause", "Paused"), ("Resume", "Active"), ("Stop series", "Stopped")):
        person.press(button, confirm=state == "Stopped")
        person.sees(state, "h1")
    assert coming() == []
    person.follow("Series")
    person.sees("Messages and reminders that repeat")
    person.check_page()


def test_a_channel_is_set_and_tried_and_a_reminder_arrives_there(sign_in, holder, receiver):
    person = sign_in(holder)
    person.follow("Reminders")
    person.sees("You have no channel")

    person.fill(Address=receiver.url)
    person.field("Let it see what a reminder says").check()
    person.press("Set channel")
    receiver.secret = person.page.locator("#secret").inner_text()
    person.press("Send a test")
    person.sees("Your channel took the test")
    person.follow("New reminder")
    person.fill(Remind_me_to="Water the plants", When="in 2h")
    person.press("Schedule")
    person.sees("Reminder scheduled")
    person.follow("Reminders")
    person.sees("Channel Webhook")
    person.check_page()
    person.follow("Water the plants")
    person.press("Send now", confirm=True)

    person.sees("Sent", "h1")
    assert [(got.verified, got.json["data"].get("note")) for got in receiver.received] == [
        (True, None),
        (True, "Water the plants"),
    ]


def test_what_went_wrong_is_said_with_a_way_out_that_works(sign_in, served, station, holder):
    station.inject(faults.Problem(403, "capability_denied"))
    served.rig.wait_for(plan(served, holder, "Unlucky", 0), "failed")
    person = sign_in(holder)

    person.follow("See what went wrong")
    person.sees("It could not be sent, because the Station does not let you post there. Try again")
    person.check_page()
    person.follow("Unlucky")
    person.press("Try again")

    person.sees("Sent", "h1")
    assert texts(holder) == ["Unlucky"]
    person.follow("History")
    person.sees("All is well")
    person.open("nowhere")
    person.sees("There is nothing here")
    person.check_page()


def test_the_conversations_are_renewed_while_the_form_keeps_what_is_typed(sign_in, station, holder):
    person = sign_in(holder)
    person.follow("New message")
    person.field("Conversation").select_option(holder.strand_id)
    holder.add_strand(title="Brand new")
    slow = gate(station, "snapshot")

    person.press("Refresh the list")
    reach(slow)
    person.sees("Asking your Station")
    slow.open()
    person.sees("Brand new", "select")
    station.go_down()
    person.press("Refresh the list")

    person.sees("its Strands cannot be listed")
    expect(person.field("Conversation")).to_have_value(holder.strand_id)


def test_markup_in_a_text_or_a_title_stays_text(sign_in, holder):
    holder.rename(holder.realm_id, f"R{MARKUP}")
    strand_id, person = holder.add_strand(title=f"S{MARKUP}"), sign_in(holder)

    def stays_text(*expected):
        for words in expected:
            person.sees(words)
        assert person.page.locator("main img, main script").count() == 0

    person.follow("New message")
    person.field("Conversation").select_option(strand_id)
    person.fill(Message=MARKUP, When="<img src=x>")
    stays_text(f"S{MARKUP}", "'<img src=x>'")
    person.press("Schedule")
    person.sees("<img src=x>", "[role=alert]")
    expect(person.field("Message")).to_have_value(MARKUP)
    person.fill(When="in 1h", Repeat="daily")
    person.press("Schedule")
    stays_text("The series has started", MARKUP)
    for page in ("series", "agenda", "agenda?search=<img"):
        person.open(page)
        stays_text(MARKUP, f"R{MARKUP}/S{MARKUP}")
    person.follow("onerror")
    stays_text("Attempts", MARKUP)
    person.check_page()


def test_it_works_without_its_script(sign_in, holder):
    person = sign_in(holder, java_script_enabled=False)
    person.follow("New message")
    person.field("Conversation").select_option(holder.strand_id)
    person.fill(Message="Plain", When="now")

    person.press("Schedule")

    assert wait_until(lambda: texts(holder)) == ["Plain"]


def test_the_overview_is_live_through_a_pause_and_says_when_it_is_not(sign_in, served, station, holder):
    for number in range(400):
        holder.app.schedule(f"zebra {number}", int(time.time()) // 3600 * 3600 + 7200)
    wait_until(lambda: len(served.rig.deliveries()) == 400)
    person = sign_in(None)
    person.sees(re.compile(r"400 due.*allows 300 requests a minute.* late", re.DOTALL), "#outlook")

    person.press("Pause the fleet", confirm=True)
    person.sees("Sending is paused for the fleet")
    plan(served, holder, "zebra", 0)
    person.sees("1 held by a pause")
    assert texts(holder) == []
    person.press("Resume the fleet")
    person.sees("This lets go 1 overdue delivery")
    person.check_page()
    person.press("Resume")
    person.sees("for the last 1 message")
    person.sees("400 due")
    person.check_page()

    assert texts(holder) == ["zebra"]
    person.page.context.set_offline(True)
    person.sees("What you see may be out of date")
    person.page.context.set_offline(False)
    expect(person.page.locator("#stale")).to_be_empty()


def test_deliveries_are_filtered_and_changed_in_bulk_after_a_preview(sign_in, served, station, holder):
    station.inject(faults.Problem(403, "capability_denied"), times=3)
    failed = [served.rig.wait_for(plan(served, holder, f"zebra {n}", 0), "failed").id for n in range(3)]
    waiting, person = plan(served, holder, "zebra", 3600), sign_in(None)
    person.follow("Deliveries")

    person.page.get_by_text("Filters").click()
    person.fill(Holder=holder.name)
    person.field("State").select_option("Failed")
    person.field("Kind").select_option("send")
    person.check_page()
    person.press("Filter")
    expect(person.page.locator("tbody tr")).to_have_count(3)
    person.field(f"Tick {failed[0][-12:]}").check()
    person.field("Action").select_option("Cancel")
    person.press("Preview")
    person.sees("Cancel 1 delivery?", "h1")
    person.check_page()
    assert served.rig.delivery(failed[0]).state == "failed"
    person.press("Cancel 1 delivery")
    person.sees("Cancelled 1 delivery")
    person.field("On which").select_option("all that match")
    person.press("Preview")
    person.press("Retry 2 deliveries")
    person.sees("None matches these filters")

    served.rig.wait_for(failed[2], "sent")
    assert (texts(holder), served.rig.delivery(waiting).state) == (["zebra 1", "zebra 2"], "scheduled")
    person.open("deliveries?state=sent&kind=send")
    person.page.locator("tbody a").first.click()
    person.sees(re.compile(r"Refused\s+capability_denied.*Delivered", re.DOTALL))
    assert "zebra" not in person.page.content()


def test_a_station_is_paused_and_a_holder_who_must_act_is_named(sign_in, served, station, holder):
    person = sign_in(None)
    person.follow("Stations")
    person.press("Pause", confirm=True)
    person.sees("Paused", "tbody")
    assert list(served.rig.client.pauses().stations) == [station.url]
    person.check_page()
    person.press("Resume")
    person.sees("Nothing overdue")
    person.press("Resume")
    person.sees(f"Resumed {station.url}")
    assert not served.rig.client.pauses()

    holder.log_out()
    holder.drop_feed()
    wait_until(lambda: served.rig.client.holder_view(holder.name).reason)
    person.follow("Holders")

    person.sees(re.compile(rf"{holder.name}.*login has ended.*sendlater enrol --login", re.DOTALL))
    person.check_page()
    sign_in(holder).sees("sendlater's login has ended")


def test_the_demo_signs_in_by_its_links_has_traffic_and_stops(visit, solo):
    demo = solo.sendlater("demo", "--console", "--no-browser")
    wait_until(lambda: "Ctrl-C" in demo.out, 90)
    hers, operators = re.findall(r"http\S+", demo.out)
    person = visit(hers.partition("/console")[0])

    person.page.goto(hers)
    person.sees("Stand-up in five minutes")
    person.page.goto(operators)
    person.sees(re.compile(r"for the last ([3-9]|\d\d+) messages"))

    assert "slt_" not in person.page.url
    demo.signal(signal.SIGINT, group=True)
    assert (demo.wait(), demo.survivors()) == (0, [])
