"""The login's answer says who issued it (RFC 9207)."""

import re

import pytest

from tests.support.laptop import alter_answers, fetch, put

_ADVERTISED = "authorization_response_iss_parameter_supported"


def answer_with(laptop, issuer):
    """Stands for a browser whose last address has this in place of its `iss`."""

    def log_in(address):
        fetch(re.sub(r"&iss=[^&]*", issuer, fetch(address, laptop.login_form)[1]))

    laptop.log_in = log_in


@pytest.mark.parametrize("issuer", ["", "&iss=", r"\g<0>%2F", "&iss=https://other.example"])
@pytest.mark.parametrize("form", [{"account": "alice"}, {"action": "deny"}])
def test_an_answer_without_the_advertised_issuer_is_not_used(box, laptop, issuer, form):
    laptop.login_form = form
    answer_with(laptop, issuer)

    assert "login provider" in laptop.fails(1, box.url)
    assert "handoff" not in [request.operation for request in box.requests]


def test_a_provider_that_promises_no_issuer_needs_none(box, laptop, monkeypatch):
    alter_answers(monkeypatch, "openid-configuration", put(_ADVERTISED, False))
    answer_with(laptop, "")

    assert laptop.enrol(box.url).exists()
