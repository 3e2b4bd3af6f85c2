import pytest
from kombu import Connection

from dispatch.errors import BadInput
from worker.fleet.broker_url import parse_broker_url


@pytest.mark.parametrize(
    ("url", "meant"),
    [
        ("redis://broker.invalid", ("broker.invalid", 6379, 0, None, None)),
        ("redis://broker.invalid:7000/2?db=3", ("broker.invalid", 7000, 3, None, None)),
        ("redis://me:a%2Fb%3B%25@[::1]:7000/2/", ("::1", 7000, 2, "me", "a/b;%")),
        ("redis://:a@b;c@broker.invalid/?socket_timeout=5", ("broker.invalid", 6379, 0, None, "a@b;c")),
        ("rediss://broker.invalid?password=a%26b", ("broker.invalid", 6379, 0, None, "a&b")),
    ],
)
def test_celery_is_given_the_server_that_is_checked(url, meant):
    broker = parse_broker_url(url)
    read = Connection(broker.url, ssl=broker.tls_options)

    assert (broker.host, broker.port, broker.db, broker.username, broker.password) == meant
    assert (read.hostname, read.port, int(read.virtual_host), read.userid, read.password) == meant


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("redis://:hunter2/hunter2@broker.invalid", "percent-encoded"),
        ("redis://:12/hunter2@broker.invalid", "percent-encoded"),
        ("redis://:12#hunter2@broker.invalid", "percent-encoded"),
        ("redis://:12?hunter2@broker.invalid", "percent-encoded"),
        ("redis://:12?hunter2=x@broker.invalid", "percent-encoded"),
        ("redis://one.invalid/0;redis://two.invalid/0", "one server"),
        ("redis://broker.invalid/first", "db"),
        ("redis://broker.invalid?socket_timeout=nan", "socket_timeout"),
        ("redis://broker.invalid?timeout=5", "'timeout'"),
        ("redis://broker.invalid?ssl_cert_reqs=required", "rediss://"),
        ("rediss://broker.invalid?ssl_cert_reqs=hunter2", "ssl_cert_reqs"),
    ],
)
def test_a_bad_url_is_refused_without_quoting_its_password(url, words):
    with pytest.raises(BadInput, match=words) as refusal:
        parse_broker_url(url)

    assert "hunter2" not in str(refusal.value)
