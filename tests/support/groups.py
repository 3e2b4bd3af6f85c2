"""Made-up values of membership, for tests of the store and of what reads it."""

import os

from dispatch.model.groups import Epoch, Membership, PackageState, Standing, StoredPackage, Welcome
from dispatch.protocol.content import EpochRoot, RootContext
from dispatch.protocol.events import Scope
from tests.support.values import REALM, content_id

SCOPE = Scope(REALM)


def joined(number=1, *, scope=SCOPE, version=0, **members):
    context = RootContext(scope, content_id("event", "genesis"), number, content_id("event", number))
    epoch = Epoch(EpochRoot(context, os.urandom(32)), content_id("event", "device"), position=10 * number)
    return Membership(scope, Standing.JOINED, epoch=epoch, read_to=epoch.position, version=version, **members)


def package(name="one", *, expires_at):
    return StoredPackage(name, PackageState.NEW, 1, expires_at, {"keypackage_ref": name}, os.urandom(64))


def welcome(name="one"):
    return Welcome(name, SCOPE, {"welcome_id": name})
