"""The passive member of an MLS group (RFC 9420), for cipher suite 1 and basic credentials.

It joins by a Welcome, follows public Commits and exports secrets. It never commits, and derives no key that opens a
message. There is no clock, network or storage here, so the caller judges credentials, lifetimes, the group's id and
the contents of private extensions. Section numbers in this package are those of the RFC.
"""

from dispatch.mls.commits import CommitInfo, verify_external_commit
from dispatch.mls.crypto import expand_with_label
from dispatch.mls.errors import MlsError
from dispatch.mls.group import Applied, Group, Removed
from dispatch.mls.key_packages import KeyPackage, OwnKeyPackage, make_key_package, parse_key_package
from dispatch.mls.leaves import Capabilities, LeafNode, Lifetime
from dispatch.mls.messages import parse_add_proposal
from dispatch.mls.public_group import PublicGroup, verify_group_info
from dispatch.mls.welcome import Joined, join, welcome_recipients

__all__ = [
    "Applied",
    "Capabilities",
    "CommitInfo",
    "Group",
    "Joined",
    "KeyPackage",
    "LeafNode",
    "Lifetime",
    "MlsError",
    "OwnKeyPackage",
    "PublicGroup",
    "Removed",
    "expand_with_label",
    "join",
    "make_key_package",
    "parse_add_proposal",
    "parse_key_package",
    "verify_external_commit",
    "verify_group_info",
    "welcome_recipients",
]
