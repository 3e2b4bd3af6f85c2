import pytest

from tests.support.bare_client import Client


def pages(answer):
    return [frame["to_device"] for frame in answer.frames if "to_device" in frame]


def keys(answer):
    items = [item for page in pages(answer) for item in page["deliveries"]]
    return [item["device_message"]["content"]["account_data_key"] for item in items]


def acknowledge(client, **body):
    operation = "ak.self.device_messages.command.ack.v1"
    return client.call("POST", "/_arkret/self/device_messages/ack", operation, body)


@pytest.mark.parametrize("options", [{"poll_seconds": 0.01}])
def test_other_devices_writes_stay_queued_however_far_the_cursor_moves(alice, client):
    client.entry("PUT", "ak.reminders.v1:own", client.set_event("ak.reminders.v1:own", 0))
    alice.app.delete(key := alice.app.remind(alice.strand_id, 0))
    first = client.poll()

    assert keys(first) == [key, key]
    assert keys(client.poll(after=first.frames[-1]["cursor"])) == []
    assert (keys(client.poll()), alice.queue_length) == ([key, key], 2)


@pytest.mark.parametrize(
    ("options", "name", "other"),
    [
        ({"dialect": "A"}, "ack_token", "acknowledgement_token"),
        ({"dialect": "B"}, "acknowledgement_token", "ack_token"),
    ],
)
def test_a_token_acknowledges_up_to_the_end_of_its_page(alice, client, name, other):
    written = [alice.app.remind(alice.strand_id, 0) for _ in range(101)]
    token = pages(client.poll())[0][name]

    assert acknowledge(client, **{other: token}).problem == (422, "schema_violation")
    assert [acknowledge(client, **{name: token}).json["pruned_count"] for _ in range(2)] == [100, 0]
    assert (keys(client.poll()), alice.queue_length) == (written[100:], 1)
    sibling = Client(alice, alice.new_bundle(new_device=True))
    assert acknowledge(sibling, **{name: token}).problem == (400, "param_invalid")


def test_a_frame_holds_half_a_mebibyte_of_the_queue(alice, client):
    for _ in range(10):
        alice.app.schedule("x" * 45_000, 0)
    assert [len(page["deliveries"]) for page in pages(client.poll())] == [8, 2]


@pytest.mark.parametrize("options", [{"queue_capacity": 2}])
def test_a_full_queue_keeps_what_it_has_and_refuses_more(alice, client):
    written = [alice.app.remind(alice.strand_id, 0) for _ in range(3)]
    assert (keys(client.poll()), alice.queue_refusals, len(alice.entries)) == (written[:2], 1, 3)
