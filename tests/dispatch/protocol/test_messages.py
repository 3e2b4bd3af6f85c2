import pytest

from dispatch.protocol.messages import check_payload, has_plaintext, is_likely_refused, text_payload
from tests.support.samples import REALM, STRAND, refusal, some_id, without

PLAIN = text_payload(STRAND, "hello")
SEALED = {**without(PLAIN, "content"), "encrypted_content": {"ciphertext": "AA"}}


def test_a_markdown_reply_keeps_its_text_as_typed():
    assert text_payload(STRAND, " *a*\tb\r\n", markdown=True, reply_to=some_id("message")) == {
        "content": {"body": " *a*\tb\r\n", "format": "markdown", "kind": "ak.content.text"},
        "reply_to_id": some_id("message"),
        "strand_id": STRAND,
        "track_name": "discussion",
    }


@pytest.mark.parametrize("code", [0x00, 0x0B, 0x1B, 0x7F, 0x85, 0xD800, 0xFEFF])
def test_a_forbidden_character_is_named_by_its_code_point(code):
    assert f"U+{code:04X}" in str(refusal(text_payload, STRAND, f"a{chr(code)}b"))


def test_content_of_an_unknown_kind_passes_unchanged():
    payload = {**PLAIN, "content": {"kind": "com.example.card", "body": "", "x": [1]}, "blob_refs": []}

    assert check_payload(dict(payload)) == payload


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ([], "not a JSON object"),
        ({**PLAIN, "event_id": some_id("event")}, "must not carry"),
        ({**PLAIN, "message_id": some_id("message")}, "must not carry"),
        ({**PLAIN, "body": "hello"}, "does not allow"),
        (without(PLAIN, "strand_id"), "lacks strand_id"),
        ({**PLAIN, "strand_id": REALM}, "strand id"),
        ({**PLAIN, "track_name": "other"}, "track"),
        (without(PLAIN, "content"), "exactly one"),
        ({**PLAIN, **SEALED}, "exactly one"),
        ({**PLAIN, "metadata": {}, "encrypted_metadata": {}}, "at most one"),
        ({**PLAIN, "reply_to_id": None}, "message id"),
        ({**PLAIN, "content": "hello"}, "not a JSON object"),
        ({**SEALED, "encrypted_content": None}, "not a JSON object"),
        ({**PLAIN, "content": {"kind": "ak.content.text"}}, "kind and a body"),
    ],
)
def test_a_malformed_payload_is_refused_with_its_cause(payload, cause):
    assert cause in str(refusal(check_payload, payload))


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (PLAIN, True),
        (SEALED, False),
        ({**SEALED, "metadata": {}}, True),
        ({**SEALED, "encrypted_metadata": {}}, False),
    ],
)
def test_clear_metadata_counts_as_plaintext(payload, expected):
    assert has_plaintext(check_payload(payload)) is expected


@pytest.mark.parametrize(
    ("content", "members", "is_refused"),
    [
        ({}, {}, False),
        ({"format": "markdown", "mentions": []}, {"blob_refs": [], "reply_to_id": "any"}, False),
        ({"kind": "ak.content.poll", "options": []}, {}, False),
        ({"format": "prosemirror_json"}, {}, True),
        ({"formatted_body": "<b>hi</b>"}, {}, True),
        ({"audience_mentions": []}, {}, True),
        ({"kind": "ak.content.file"}, {}, True),
        ({}, {"metadata": {}}, True),
        ({}, {"agent_context": {}}, True),
    ],
)
def test_plaintext_beyond_simple_text_and_polls_is_likely_refused(content, members, is_refused):
    payload = text_payload(STRAND, "hi")

    assert is_likely_refused(payload | members | {"content": payload["content"] | content}) is is_refused
