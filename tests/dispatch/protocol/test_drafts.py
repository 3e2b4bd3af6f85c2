import pytest

from dispatch.protocol.drafts import Draft, Place
from dispatch.protocol.errors import ProtocolError

TARGET = "ak:message:AdkQ-RmB1a8zyc52yl9GWAsodQ_EUle1WAVZqbO7pc19"
KEY = "ak.draft.v1:message:9WlIBTeZVtEsqR1qlj5Ecpd9QFpQTNzDX38oOGHhbus:compose"
DEVICE = "ak:device:01904100-0000-7000-8000-00000000000"
DRAFT = {
    "content": {"body": "hello"},
    "draft_slot": "compose",
    "kind": "message",
    "origin_device_id": f"{DEVICE}5",
    "retention_expires_at": "2030-03-01T09:00:00.000Z",
    "target_ref": TARGET,
    "updated_hlc": "01970e589d21-0000-a13f9c2e",
}
FIELD = {**DRAFT, "kind": "strand_field", "draft_slot": "field_" + "a" * 64}


def test_the_key_of_a_known_draft():
    assert Place(TARGET).key(b"\x07" * 32) == KEY


def test_a_draft_is_written_as_it_was_read_without_members_that_are_unknown():
    assert Draft.parse({**DRAFT, "cursor": 3}, KEY).as_json() == DRAFT
    assert Draft.parse(FIELD).as_json() == FIELD


@pytest.mark.parametrize("member", DRAFT)
def test_every_member_is_required_and_checked(member):
    without = {name: value for name, value in DRAFT.items() if name != member}
    for value in (without, *({**DRAFT, member: wrong} for wrong in (None, 7, "", []))):
        with pytest.raises(ProtocolError):
            Draft.parse(value, KEY)


@pytest.mark.parametrize("value", [[], FIELD, {**DRAFT, "kind": "strand_field"}])
def test_kind_slot_and_key_have_to_agree(value):
    with pytest.raises(ProtocolError):
        Draft.parse(value, KEY)


def test_the_later_hlc_wins_and_then_the_higher_device():
    higher_device = {**DRAFT, "origin_device_id": f"{DEVICE}9"}
    later = {**DRAFT, "origin_device_id": f"{DEVICE}1", "updated_hlc": "01970e589d21-0001-00000000"}

    first, second, third = (Draft.parse(value).precedence for value in (DRAFT, higher_device, later))

    assert first < second < third


def test_a_draft_expires_at_its_time_and_not_before():
    draft = Draft.parse(DRAFT)

    assert [draft.has_expired(draft.expires_at + offset) for offset in (-1, 0)] == [False, True]
