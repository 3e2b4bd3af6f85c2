"""One Station's nine o'clock: holders with work due together, and several engines that share one database."""

import asyncio
import json
import random
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC

from aiohttp import web

from dispatch.commands.api import Commands
from dispatch.commands.call import Caller
from dispatch.commands.schedule import NewMessage
from dispatch.duties.engine import Engine
from dispatch.model.bundle import parse_bundle
from dispatch.model.pins import PinPlan
from dispatch.ports.metrics import NoMetrics
from dispatch.protocol.pins import PinAction
from dispatch.runtime.services import open_services
from dispatch.when.timetable_words import read_timetable
from sandbox import Sandbox
from sandbox.faults import Problem

WINDOW = 60
KINDS = ("message", "pin", "series", "retry")


@dataclass(frozen=True)
class Load:
    limit: int
    holders: int
    processes: int = 1
    kinds: tuple[str, ...] = ("message",)
    # How many deliveries each holder has.
    each: int = 1
    advertised: bool = True
    retry_hints: bool = True
    known_for: int = 600
    # How many holders' grants would lapse soon after the due time, if they were not renewed.
    short_grants: int = 0
    seed: int = 0

    def __str__(self):
        hidden = "" if self.advertised else "-hidden" if self.retry_hints else "-bare"
        return (
            f"{self.limit}-a-minute{hidden}-{self.holders}x{self.each}-{'+'.join(self.kinds)}-seed{self.seed}"
        )


class Morning:
    def __init__(self, load, client, socket_path):
        self.load, self.client = load, client
        self.box = Sandbox(advertise_limit=load.advertised, retry_hints=load.retry_hints)
        self.box.limiter.clock = time.monotonic
        self.people = []
        self.planned = Counter()
        self.due = int(time.time()) + load.known_for + WINDOW
        self._socket_path = socket_path
        self._random = random.Random(load.seed)
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        random.seed(self.load.seed)
        self._stack.callback(self.box.stop)
        runner = web.ServerRunner(web.Server(self.box.handler, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.UnixSite(runner, self._socket_path, backlog=4096).start()
        async with self._open_services() as services:
            commands = Commands(services, self.client.views, Caller("simulation", print))
            for number in range(self.load.holders):
                await self._enrol(commands, number)
        self.box.set_grant_lifetime(8 * 3600)
        # The Station's window begins wherever the first request falls.
        await self.until(self.due - self.load.known_for - self._random.uniform(0, 10))
        self.box.set_rate_limit(self.load.limit)
        self.box.set_latency(0.1)
        self.began_at = time.time()
        engines = []
        for _ in range(self.load.processes):
            engines.append(Engine(await self._stack.enter_async_context(self._open_services())))
            self._stack.push_async_callback(engines[-1].stop)
        self._stack.callback(asyncio.create_task(self._beat(engines)).cancel)
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def until(self, instant, is_done=lambda: False):
        while time.time() < instant and not is_done():  # noqa: ASYNC110
            await asyncio.sleep(min(5, instant - time.time()))

    def lateness(self):
        """Of each Event that was due at nine, when the Station first committed it."""
        first = {}
        for submit in self.box.submits:
            if submit.outcome == "committed" and submit.text != "meanwhile":
                first.setdefault(submit.event_id, submit.received_at - self.due)
        return sorted(first.values())

    def requests(self, since, until=float("inf")):
        made = [request for request in self.box.requests if since <= request.time < until]
        return Counter((each.operation, each.status) for each in made if each.operation != "describe")

    def _open_services(self):
        return open_services(self.client.store, NoMetrics(), self.client.settings.policy)

    async def _beat(self, engines):
        """Any process may take a tick, and one that has too much asks for another."""
        while True:
            for engine in self._random.sample(engines, len(engines)):
                if not await engine.tick():
                    break
            await asyncio.sleep(1)

    async def _enrol(self, commands, number):
        is_short = number < self.load.short_grants
        lapses_at = self.due + WINDOW * self._random.uniform(1, 4) if is_short else self.due + 8 * 3600
        self.box.set_grant_lifetime(lapses_at - time.time())
        self.people.append(person := self.box.add_holder(f"holder{number}"))
        view = await commands.add_holder(parse_bundle(json.dumps(person.bundle).encode()))
        holder = await commands.holder_by_id(view.id)
        for turn in range(self.load.each):
            kind = self._random.choice(self.load.kinds)
            self.planned[kind] += 1
            await self._plan(commands, holder, person, kind, f"{kind} {number}.{turn}!")
        await commands.sync([view])

    async def _plan(self, commands, holder, person, kind, text):
        due_at = self.due * 1000
        if kind == "pin":
            plan = PinPlan(action=PinAction.ADD, home=person.strand_id, target_ref=person.post(text))
            await commands.pin(holder, plan, due_at)
        elif kind == "series":
            at = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(self.due))
            timetable, first_at = read_timetable("daily", at, None, None, await commands.now(), UTC)
            first = NewMessage(text, person.strand_id, first_at)
            await commands.send_series(holder, first, timetable)
        else:
            person.app.schedule(text, self.due)
        if kind == "retry":
            self.box.inject(Problem(503, "unavailable"), match=text)
