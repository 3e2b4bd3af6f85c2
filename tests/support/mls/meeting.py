"""A group in which the product is one member and a Committer is all the others."""

from contextlib import contextmanager

import pytest

from dispatch.mls import Group, MlsError, join
from tests.support.mls.committer import Committer, Standalone
from tests.support.mls.people import Person, add


@contextmanager
def refused(reason):
    with pytest.raises(MlsError) as caught:
        yield
    assert caught.value.reason == reason


def table(*rows):
    """Parametrizes a test by rows of a `reason` and the `fault` that provokes it."""
    return pytest.mark.parametrize(("reason", "fault"), rows, ids=[reason for reason, _ in rows])


def flipped(data):
    return data[:-1] + bytes([data[-1] ^ 1])


class Meeting:
    def __init__(self, before=1, after=0, **options):
        self.others, self.us = Committer(**options), Person(b"us")
        self.own = self.us.own_key_package()
        adds = [self.others.adding(Person(b"member %d" % number)) for number in range(1, before + after)]
        adds.insert(before - 1, add(self.own.package.data))
        self.group = join(self.others.commit(*adds).welcome, self.own).group

    def apply(self, *proposals, psks=None, **options):
        """Has the others commit, and returns what our member, fresh from storage, makes of it."""
        messages = [proposal.message for proposal in proposals if isinstance(proposal, Standalone)]
        commit = self.others.commit(*proposals, **options).commit
        return Group.from_bytes(self.group.to_bytes()).apply(commit, proposals=messages, psks=psks)

    def step(self, *proposals, **options):
        """Moves on to the next epoch, in which both sides must agree. Returns what the Commit did."""
        applied = self.apply(*proposals, **options)
        self.group = applied.group
        assert (self.group.context, self.group.secrets) == (self.others.context, self.others.secrets)
        return applied.commit
