"""Joining and following a large MLS group, from stored bytes to stored bytes: python -m benchmarks.mls [--members N]

A `sparse` tree has no keys above its leaves, which makes the largest Commit. A `full` one has a key at every node,
which makes the largest state and Welcome.
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import median

from dispatch.mls import Group, MlsError, join
from dispatch.mls.codec import items, u8
from dispatch.mls.limits import MAX_BYTES, MAX_LEAVES, MAX_LISTED
from tests.support.mls.committer import Committer
from tests.support.mls.people import PRIVATE_TYPES, Person, add, new_extensions, remove, required, update

ROUNDS = 20
# As long as an Arkret ActorId, list of capabilities and binding.
_IDENTITY_BYTES, _CAPABILITIES, _BINDING = 180, bytes(31), bytes(250)
_EXTENSIONS = {**required(PRIVATE_TYPES), 0xF1C0: _BINDING, 0xF1C2: _CAPABILITIES}

# What was measured, and whether that meets its target. None has no target.
Line = tuple[str, bool | None]


def person() -> Person:
    return Person(bytes(_IDENTITY_BYTES), extensions={0xF1C1: _CAPABILITIES})


def milliseconds(work: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    taken = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        taken.append(1000 * (time.perf_counter() - start))
    return taken


def spread(taken: list[float]) -> str:
    return f"{median(taken):.0f} ms ({min(taken):.0f} to {max(taken):.0f})"


async def longest_stall(work: Callable[[], object]) -> float:
    """In ms, of an event loop that has handed the work to a thread."""
    working, longest = asyncio.create_task(asyncio.to_thread(milliseconds, work)), 0.0
    while not working.done():
        start = time.perf_counter()
        await asyncio.wait([working], timeout=0.001)
        longest = max(longest, 1000 * (time.perf_counter() - start))
    await working
    return longest


def measure(members: int, shape: str) -> Iterator[Line]:
    others = Committer(person(), extensions=_EXTENSIONS)
    others.commit(*(others.adding(person()) for _ in range(members - 2)), path=False)
    if shape == "full":
        # In this order the upper nodes get their keys first, so that no Commit has many recipients.
        for index in sorted(range(0, members - 1, 2), key=lambda index: f"{index:016b}"[::-1]):
            others.commit(by=index)
    own = person().own_key_package()
    welcome = others.commit(add(own.package.data), new_extensions(_EXTENSIONS)).welcome
    stored = join(welcome, own).group.to_bytes()
    commit = others.commit(
        others.adding(person()), remove(members // 2), new_extensions(_EXTENSIONS), by=1
    ).commit

    def follow() -> bytes:
        return Group.from_bytes(stored).apply(commit).group.to_bytes()

    if Group.from_bytes(follow()).secrets != others.secrets:
        sys.exit("the member and the committer disagree")
    taken = milliseconds(follow)
    sizes = f"a Commit of {len(commit) / 1000:.0f} kB to a state of {len(stored) / 1000:.0f} kB"
    yield f"{sizes}: {spread(taken)}, against 100 ms", median(taken) < 100
    stall = asyncio.run(longest_stall(follow))
    yield f"the event loop's longest stall meanwhile: {stall:.0f} ms, against 50 ms", stall < 50
    taken = milliseconds(lambda: join(welcome, own).group.to_bytes(), 5)
    yield f"a Welcome of {len(welcome) / 1000:.0f} kB: {spread(taken)}, against 1 s", median(taken) < 1000


def refusing() -> Iterator[Line]:
    """A Commit within the limits that is slow to read: the most Updates, each with the most extensions."""
    others, own = Committer(), person().own_key_package()
    group = join(others.commit(add(own.package.data)).welcome, own).group
    proposal = u8(1) + update(Person(extensions=dict.fromkeys(range(MAX_LISTED), b"")).leaf())
    within = others.commit(body=u8(3) + items([proposal] * MAX_LEAVES) + u8(0), signer=Person()).commit
    for name, data in (
        ("a Commit of a million parts", within),
        ("an oversized one", within.ljust(MAX_BYTES + 1)),
    ):

        def refuse(data: bytes = data) -> None:
            with suppress(MlsError):
                group.apply(data)
                sys.exit("a bad Commit was accepted")

        yield f"{name}, of {len(data) / 1e6:.1f} MB: {spread(milliseconds(refuse, 3))}", None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mls", description=__doc__)
    parser.add_argument("--members", type=int, default=500)
    members = parser.parse_args().members
    if not 5 <= members <= MAX_LEAVES:
        parser.error(f"--members must be from 5 to {MAX_LEAVES}")
    loads = {f"{members} members, {shape}": measure(members, shape) for shape in ("sparse", "full")}
    missed = False
    for name, lines in {**loads, "refusing": refusing()}.items():
        for text, is_met in lines:
            print(f"{({True: 'met', False: 'MISSED', None: ''})[is_met]:<6}  {name}: {text}", flush=True)
            missed |= is_met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
