"""Nothing here opens a socket."""

import pytest

from dispatch.model.addresses import Untrusted, may_reach, parse_networks, request_url

INTERNAL = [
    *("127.0.0.1", "127.255.0.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
    *("100.64.0.1", "192.0.0.9", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
    *("::", "::1", "fc00::1", "fd12::1", "fe80::1", "fe80::1%eth0", "fec0::1", "ff0e::1", "2001:db8::1"),
    # Mapped, compatible, NAT64, local NAT64, 6to4 and Teredo forms.
    *(
        "::ffff:127.0.0.1",
        "::ffff:a00:1",
        "::10.0.0.1",
        "64:ff9b::a00:1",
        "64:ff9b:1::1",
        "2002:a00:1::",
        "2001::1",
    ),
    # Only the system knows what it would make of these.
    *("2130706433", "0x7f.1", "localhost", ""),
]


@pytest.mark.parametrize("address", INTERNAL)
def test_an_internal_address_is_out_of_reach(address):
    assert not may_reach(address, Untrusted(), ())


@pytest.mark.parametrize(
    "address", ["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1", "2002:b00:1::"]
)
def test_a_public_address_is_within_reach(address):
    assert may_reach(address, Untrusted(), ())


def test_the_operator_allows_just_the_networks_that_are_listed():
    allowed = parse_networks("10.1.0.0/16, 127.0.0.1,fd12::/16")
    tried = ["10.1.2.3", "::ffff:10.1.2.3", "127.0.0.1", "fd12::1", "10.2.0.1", "127.0.0.2", "::1"]

    assert [address for address in tried if may_reach(address, Untrusted(), allowed)] == tried[:4]
    assert [may_reach("fe80::1", Untrusted(), parse_networks(word)) for word in ("True", "false")] == [
        True,
        False,
    ]


@pytest.mark.parametrize("text", ["10.1.2.3/16", "intranet", "10.0.0.0/8,", "1"])
def test_what_is_not_a_list_of_networks_is_refused(text):
    with pytest.raises(ValueError, match="networks such as"):
        parse_networks(text)


def test_a_station_vouches_for_its_own_address_and_not_for_its_network():
    station = Untrusted("10.0.0.5")

    assert [may_reach(each, station, ()) for each in ("10.0.0.5", "::ffff:10.0.0.5", "10.0.0.6")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("https://hooks.test/a%2Fb/%7E?sp=%2Fx%2f&sig=a%2Bb%3D+c", None),
        ("https://me:p%40ss@[2001:db8::1]:8443/x", None),
        ("https://my_hooks.test./x", None),
        ("https://bücher.test/é?q=100%&r=a|b#top", "https://xn--bcher-kva.test/%C3%A9?q=100%25&r=a%7Cb"),
    ],
)
def test_only_what_cannot_be_sent_is_escaped(written, sent):
    assert str(request_url(written)) == (sent or written)
