from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.http_signatures import sign_components, sign_request
from dispatch.protocol.signing import SigningKey

# The example key of RFC 9421, appendix B.1.4.
KEY = SigningKey(from_b64u("n4Ni-HpISpVObnQMW0wOhCKROaIKqKtW_2ZYb2p9KcU", "the key"))


def test_the_ed25519_example_of_rfc_9421_is_reproduced():
    components = {
        "date": "Tue, 20 Apr 2021 02:07:55 GMT",
        "@method": "POST",
        "@path": "/foo",
        "@authority": "example.com",
        "content-type": "application/json",
        "content-length": "18",
    }

    signed = sign_components(components, 'created=1618884473;keyid="test-key-ed25519"', KEY)

    assert signed["Signature"] == (
        "sig1=:wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw==:"
    )


def test_a_digest_is_sent_and_covered_only_with_a_body():
    with_body, without = (
        sign_request("POST", "https://example.com/", "example.com", {}, body, "key", KEY, 0)
        for body in (b'{"hello": "world"}', None)
    )

    assert with_body["Content-Digest"] == "sha-256=:X48E9qOokqqrvdts8nOJRJN3OWDUoyWxBf7kbu9DBPE=:"
    assert '"content-digest"' in with_body["Signature-Input"]
    assert "content-digest" not in str(without).lower()
