"""Salts that tell sendlater, and nobody else, which plan an encrypted message was made from.

An encrypted Event's id does not follow from its plan, and its text cannot be read back. So a salt is 18 random
bytes and two keyed tags of them, which any database with the holder's account secret can check. Without that
secret the whole looks random.
"""

import hmac
import secrets
from collections.abc import Iterable
from enum import Enum

_RANDOM_BYTES = 18
_SENDER_TAG_END = 24


class Origin(Enum):
    THIS_PLAN = "this plan"
    ANOTHER_PLAN = "another plan"
    # Some other program encrypted the message.
    UNKNOWN = "unknown"


def new_salt(account_secret: bytes, plan_id: str) -> bytes:
    return _salt(account_secret, secrets.token_bytes(_RANDOM_BYTES), plan_id)


def origin_of(salt: bytes, account_secrets: Iterable[bytes], plan_id: str) -> Origin:
    for secret in account_secrets:
        expected = _salt(secret, salt[:_RANDOM_BYTES], plan_id)
        if salt[:_SENDER_TAG_END] == expected[:_SENDER_TAG_END]:
            return Origin.THIS_PLAN if salt == expected else Origin.ANOTHER_PLAN
    return Origin.UNKNOWN


def _salt(secret: bytes, random: bytes, plan_id: str) -> bytes:
    sender_tag = hmac.digest(secret, b"sendlater.salt.sender.v1\n" + random, "sha256")
    plan_tag = hmac.digest(secret, b"sendlater.salt.plan.v1\n" + random + plan_id.encode(), "sha256")
    return (random + sender_tag)[:_SENDER_TAG_END] + plan_tag[: 32 - _SENDER_TAG_END]
