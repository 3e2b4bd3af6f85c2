"""Damaged copies of a valid document. Set SENDLATER_TEST_LONG=1 for many more of them."""

import json
import os
import random
from dataclasses import dataclass, field

LONG = os.environ.get("SENDLATER_TEST_LONG") == "1"

# Text that JSON carries, but that a database, a terminal or canonical JSON may not.
_TAILS = ["\x00", "\ud800", "\n", "\x1b[2J", "e\u0301", "\ufeff", "x" * 70_000]
_NUMBERS = [0, -1, 1.5, 2**31, 2**53 - 2, 2**63, 10**400, float("inf"), float("nan")]
_TIMES = ["0000-12-31T23:59:59.999Z", "0001-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z"]
_TIMES += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2030-01-01T00:00:00"]
_SHAPES = [None, True, 7, "", "x", [], [None], [[]], {}, {"x": {}}, json.loads("[" * 100 + "]" * 100)]
_MISSING = object()

TOO_DEEP = [b"[" * 30_000 + b"]" * 30_000, b'{"a":' * 10_000 + b"1" + b"}" * 10_000]


@dataclass(frozen=True)
class Mutant:
    what: str
    data: bytes = field(repr=False)


def _members(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for at, member in items:
        yield (*path, at), member
        yield from _members(member, (*path, at))


def _look_alikes(member):
    """Values of the member's own type, which are the ones that get past a parser."""
    if isinstance(member, str):
        return [member + tail for tail in _TAILS] + (_TIMES if member[:2] == "20" else [])
    return _NUMBERS if type(member) is int else []


def replaced(value, path, new):
    copy = value.copy()
    if len(path) > 1:
        copy[path[0]] = replaced(value[path[0]], path[1:], new)
    elif new is _MISSING:
        del copy[path[0]]
    else:
        copy[path[0]] = new
    return copy


def dump(document):
    return json.dumps(document).encode()


def dump_lines(documents):
    return b"".join(dump(document) + b"\n" for document in documents)


def mutants(document, count, write=dump):
    """About `count` of them: a member changed, a member reshaped, bytes spliced, and noise."""
    chance, members = random.Random(0), list(_members(document))
    count *= 25 if LONG else 1
    subtle = [(path, new) for path, member in members for new in _look_alikes(member)]
    blunt = [(path, new) for path, _ in members for new in (_MISSING, *_SHAPES)]
    for changes in (subtle, blunt):
        for path, new in chance.sample(changes, min(len(changes), count * 2 // 5)):
            shown = "missing" if new is _MISSING else ascii(new)[-40:]
            yield Mutant(f"{path}: {shown}", write(replaced(document, path, new)))
    valid = write(document)
    for _ in range(min(count // 15, 100)):
        at, noise = chance.randrange(len(valid)), chance.randbytes(chance.randrange(1, 9))
        yield Mutant(f"cut at {at}", valid[:at])
        yield Mutant(f"{noise} at {at}", valid[:at] + noise + valid[at + chance.randrange(3) :])
        yield Mutant(f"only {noise}", noise)
    for data in TOO_DEEP:
        yield Mutant("too deep", data)


def crashes(cases, attempt, *clear_errors):
    """What went wrong for each case that gave neither a value nor one clear line."""
    found = []
    for case in cases:
        try:
            attempt(case.data)
        except clear_errors as error:
            if not (str(error).isprintable() and 0 < len(str(error)) < 500):
                found.append(f"{case.what} -> unclear: {ascii(str(error))[:120]}")
        except Exception as error:
            found.append(f"{case.what} -> {type(error).__name__}: {ascii(str(error))[:120]}")
    return found
