"""Slips of the keyboard are pointed out, and text is shown as it was typed."""

import pytest

from tests.support.commands import TARGET, refuse, said, send, succeed
from worker.cli.terminal import plain


def test_an_option_given_twice_names_the_value_that_is_used(rig, box):
    alice = rig.enrol(box)
    times = ("--at", "2040-03-01T09:00Z", "--at=2040-03-02T09:00Z")

    ran = rig.cli("send", "--strand", alice.strand_id, *times, "--json", "--json", "--", "--at")

    assert said(ran) == "Warning: --at is given 2 times; only the last, '2040-03-02T09:00Z', is used."
    assert ran.json["due_at"] == "2040-03-02T09:00:00.000Z"


def test_an_option_that_may_be_repeated_or_is_secret_is_not_quoted(rig, box, receiver):
    alice = rig.enrol(box)
    secrets = ("--secret", receiver.secret) * 2

    ran = rig.cli("channel", "set", "webhook", receiver.url, *secrets)

    assert said(ran) == "Warning: --secret is given 2 times; only the last is used."
    assert rig.cli("strands", *("--realm", alice.realm_id) * 2).err == ""


@pytest.mark.parametrize("text", ["-20% today", "- milk", "--- news ---", "-5"])
def test_a_text_that_begins_with_a_hyphen_gets_a_hint_that_works(rig, box, text):
    options = ("--strand", rig.enrol(box).strand_id, "--at", "in 1h")

    refuse(rig, 2, "put the options first, then --", "send", text, *options)

    assert rig.cli("send", *options, "--", text).status == 0


def test_a_misspelt_option_gets_no_such_hint(rig):
    refuse(rig, 2, "--strand", "send", "Hi", "--strnd", "General")


def test_every_command_that_takes_a_time_warns_of_a_doubtful_one(rig, box):
    alice, at = rig.enrol(box), "2040-03-01 3:30"
    where = ("--strand", alice.strand_id)
    succeed(rig, "draft", "set", alice.strand_id, "Hi")

    for arguments in [
        ("send", "Hi", *where, "--at", at),
        ("send", "Hi", *where, "--at", at, "--repeat", "daily"),
        ("send", "Hi", *where, "--at", "in 1h", "--repeat", "daily", "--until", at),
        ("send", "Hi", *where, "--at", "in 1h", "--pin", "--unpin-at", at),
        ("remind", TARGET, "--at", at),
        ("snooze", TARGET, "--until", at),
        ("edit", send(rig, alice), "--at", at),
        ("draft", "schedule", alice.strand_id, "--at", at),
        ("pin", "add", alice.strand_id, "--at", at),
        ("agenda", "--until", at),
    ]:
        assert "for 15:30, write '2040-03-01 15:30'" in said(rig.cli(*arguments)), arguments


@pytest.mark.parametrize(
    "text",
    [
        "9\u00a0h\u202f30",
        "朝\u3000礼",
        "\U0001f469\u200d\U0001f4bb \u2764\ufe0f \U0001fae9",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "Zeit\u00adplan",
    ],
)
def test_spaces_joiners_and_emoji_are_printed_as_typed(text):
    assert plain(text) == text


@pytest.mark.parametrize("character", list("\x1b\n\x07\x9b\u202e\u2066\u2028\udc80\U000e0041"), ids=ascii)
def test_what_a_terminal_would_act_on_or_hide_is_escaped(character):
    assert plain(f"a{character}b") == ascii(f"a{character}b")[1:-1]
