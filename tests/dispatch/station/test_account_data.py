"""Compare-and-set from the client's side, including the cases of the published vector."""

import json
from dataclasses import replace

import pytest

from dispatch.model.entries import MOST_ENTRIES, Entry
from dispatch.model.outcomes import Result, Setback
from dispatch.protocol import canonical
from dispatch.protocol.account_data import decrypt_value, encrypt_value
from dispatch.protocol.ids import new_uuid_id
from dispatch.protocol.plans import PLAN_PREFIX
from dispatch.station import transport
from dispatch.station.account_data import Overtaken, get_entry, list_entries, write_entry
from dispatch.station.answers import MALFORMED
from dispatch.station.revisions import list_revisions
from sandbox import faults
from tests.dispatch.station.client import operations
from tests.support.vectors import load_vector


class Slot:
    """One real key, on which the vector's placeholders stand for encrypted values that hold them."""

    def __init__(self, session, person, key=None):
        self.key = key or PLAN_PREFIX + new_uuid_id("scheduled_send")
        self._session = session
        self._app = person.app

    def start_at(self, initial):
        """The holder's app writes the key up to the initial revision."""
        for _ in range(initial["revision"] - initial.get("tombstone", False)):
            self._app.write(self.key, {"label": initial.get("content", "earlier")})
        if initial.get("tombstone"):
            self._app.delete(self.key)
        return self

    async def write(self, revision, label):
        holder = self._session.holder
        content = label and encrypt_value({"label": label}, holder.secrets[0], holder.account, self.key)
        return await write_entry(self._session, self.key, revision, content)

    async def send(self, request):
        assert (request["operation"] == "delete") == ("content" not in request)
        return await self.write(request["expected_server_revision"], request.get("content"))

    async def read(self):
        return self.state(await get_entry(self._session, self.key))

    def state(self, entry):
        if not entry.live:
            return entry.revision, None
        holder = self._session.holder
        opened = decrypt_value(entry.content, holder.secrets, holder.account, self.key)
        return entry.revision, canonical.decode(opened)["label"]


@pytest.fixture
def slot(session, alice):
    return Slot(session, alice)


def cases():
    listed = load_vector("account-data-cas-convergence")["cases"]
    return {each["name"]: each for case in listed for each in case.get("scenarios", [case])}


def named(answers, kind):
    return [name for name, answer in answers.items() if isinstance(answer, kind)]


IN_ONE_ORDER = [
    "old_retry_after_new_write",
    "conflict_details_enable_one_merge_retry",
    "tombstone_gc_retains_revision_high_water",
    "create_never_written",
    "recreate_tombstone",
]
IN_EITHER_ORDER = [
    "concurrent_delete_update_converges_after_one_merge_retry",
    "opposite_write_arrival_orders_converge",
]
VALUE_TOMBSTONE = "value_tombstone_rejects_physical_delete_and_cannot_revive"
MISSING_REVISION = "missing_expected_revision_rejected_before_handler"


def test_no_case_of_the_vector_is_left_out():
    assert set(cases()) == {*IN_ONE_ORDER, *IN_EITHER_ORDER, VALUE_TOMBSTONE, MISSING_REVISION}


@pytest.mark.parametrize("name", IN_ONE_ORDER)
async def test_writes_are_accepted_or_overtaken_as_the_vector_says(slot, name):
    case = cases()[name]
    requests, expected = {request["id"]: request for request in case["requests"]}, case["expected"]
    slot.start_at(case["initial"])

    answers = {each: await slot.send(requests[each]) for each in case.get("delivery_order", requests)}

    assert (named(answers, Entry), named(answers, Overtaken)) == (expected["accepted"], expected["conflicts"])
    final = (expected["final_revision"], expected.get("final_content"))
    assert await slot.read() == final
    for answer in answers.values():
        assert slot.state(answer.current if isinstance(answer, Overtaken) else answer) == final


@pytest.mark.parametrize("name", IN_EITHER_ORDER)
async def test_either_order_converges_after_one_retry_at_the_revision_of_the_conflict(session, alice, name):
    case = cases()[name]
    requests, expected = {request["id"]: request for request in case["requests"]}, case["expected"]

    for delivery in case["deliveries"]:
        slot, retry = Slot(session, alice).start_at(case["initial"]), delivery["merged_retry"]
        won, lost = [await slot.send(requests[each]) for each in delivery["order"]]

        assert lost == Overtaken(won)
        assert lost.current.revision == retry["expected_server_revision"]
        assert isinstance(await slot.send(retry), Entry)
        assert await slot.read() == (expected["final_revision"], expected.get("final_content"))


async def test_a_key_that_ends_in_a_terminal_value_is_neither_deleted_nor_revived(session, alice):
    case = cases()[VALUE_TOMBSTONE]
    slot, expected = (
        Slot(session, alice, case["account_data_key"]).start_at(case["initial"]),
        case["expected"],
    )

    deletion, terminal, stale = [await slot.send(request) for request in case["requests"]]

    assert deletion.result == expected["physical_delete"]
    assert stale == Overtaken(terminal)
    assert await slot.read() == (expected["terminal_value_revision"], expected["final_content"])


async def test_a_write_with_no_expected_revision_is_rejected(slot):
    case = cases()[MISSING_REVISION]

    for request in case["requests"]:
        refusal = await slot.write(None, request.get("content"))
        assert refusal == Setback(Result.REJECTED, case["expected"]["error"])
    assert await slot.read() == (0, None)


@pytest.mark.parametrize(("spoken", "other"), [("wrapped", "bare"), ("bare", "wrapped")])
async def test_writes_follow_the_bundles_dialect(make_box, client, spoken, other):
    alice = make_box(set_event=spoken).add_holder("alice")
    slot = Slot(await client.enrol(alice), alice)
    mistaken = Slot(await client.enrol(alice, dialect={"set_event": other}), alice)

    await slot.write(0, "first")
    assert alice.app.read(slot.key) == {"label": "first"}
    assert await slot.write(1, None) == Entry(key=slot.key, revision=2, live=False)
    assert (await mistaken.write(0, "first")).result is Result.REJECTED
    assert alice.entries == {}


async def test_the_list_holds_the_holders_live_entries(box, alice, session, slot):
    written = await slot.write(0, "kept")
    Slot(session, alice).start_at({"revision": 2, "tombstone": True})
    Slot(session, box.add_holder("bob")).start_at({"revision": 1})

    assert await list_entries(session) == [written]
    assert await list_revisions(session) == {written.key: written.revision}


async def test_a_list_with_a_damaged_item_is_not_taken_for_a_shorter_one(box, session):
    for listed in (None, {}, [7], [{"account_data_key": "ak.preferences.v1", "revision": "1"}]):
        box.inject(faults.RawReply(200, json.dumps({"account_data_entries": listed})), "list", times=2)
        assert await list_entries(session) == await list_revisions(session) == MALFORMED


async def test_revisions_are_read_without_parsing_what_the_entries_hold(box, session, monkeypatch):
    monkeypatch.delattr(transport, "parse_heavy")
    listed = [{"account_data_key": f"key{n}", "content": [[]] * 500, "revision": n} for n in range(400)]
    box.inject(faults.RawReply(200, json.dumps({"account_data_entries": listed})), "list")

    assert await list_revisions(session) == {f"key{n}": n for n in range(400)}


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ('{"account_data_key":"a","revision":true}', MALFORMED.reason),
        ('{"account_data_key":"a","revision":-1}', MALFORMED.reason),
        ('{"content":' + "[" * 1_000_000, MALFORMED.reason),
        (",".join(['{"account_data_key":"a","revision":1}'] * (MOST_ENTRIES + 1)), MALFORMED.reason),
        (" " * 5_000_000, transport.REPLY_TOO_LARGE),
    ],
    ids=["true", "negative", "deep", "too many", "too long"],
)
async def test_revisions_are_not_taken_from_a_list_that_is_out_of_bounds(box, session, entries, reason):
    box.inject(faults.RawReply(200, f'{{"account_data_entries":[{entries}]}}'), "list")

    assert (await list_revisions(session)).reason == reason


async def test_only_the_stations_word_on_this_key_shows_a_deletion(box, session, slot):
    unproven = Entry(key=slot.key, revision=0, live=False)
    for fault, answer in [
        (
            faults.Problem(404, "not_found", account_data_key=slot.key, current_revision=4),
            replace(unproven, revision=4),
        ),
        (
            faults.Problem(404, "not_found", account_data_key="ak.preferences.v1", current_revision=4),
            unproven,
        ),
        (faults.Problem(404, "not_found", account_data_key=slot.key, current_revision=True), unproven),
        (faults.Problem(404, "not_found"), unproven),
        (faults.RawReply(404, "Not Found", "text/plain"), Setback(Result.RETRYABLE, "http_404")),
        (faults.RawReply(200, '{"account_data_key":"ak.preferences.v1","revision":4}'), MALFORMED),
    ]:
        box.inject(fault, "get")
        assert await get_entry(session, slot.key) == answer


async def test_an_answer_that_does_not_fit_the_write_leaves_its_outcome_open(box, slot):
    for fault in [
        faults.RawReply(200, json.dumps({"account_data_key": slot.key, "revision": 5})),
        faults.RawReply(200, json.dumps({"account_data_key": "ak.preferences.v1", "revision": 1})),
        faults.Problem(409, "cas_conflict"),
    ]:
        box.inject(fault, "put")
        assert await slot.write(0, "first") == MALFORMED


@pytest.mark.parametrize(("operation", "label"), [("put", "second"), ("delete", None)])
async def test_a_write_whose_reply_is_lost_is_unknown_and_not_repeated(box, slot, operation, label):
    slot.start_at({"revision": 1})
    box.inject(faults.DropReply(), operation)

    assert await slot.write(1, label) == Setback(Result.UNKNOWN, "connection_lost")
    assert operations(box).count(operation) == 1
    assert await slot.read() == (2, label)
