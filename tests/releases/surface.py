"""Finds what people and programs depend on, as pairs of a subject and a name, and keeps the released pairs.

Each line of a file in `released/` is a subject, a colon and its names.
"""

import dataclasses
import inspect
import json
import time
import typing
from collections import defaultdict
from enum import EnumType
from pathlib import Path

from typer.main import get_command

import sendlater
from sandbox import faults
from sendlater import testing
from tests.support.bare_client import Client, pin, scan, scope_of
from tests.support.commands import push_command
from tests.support.laptop import Laptop, newcomer
from tests.support.waiting import wait_until
from worker import cli
from worker.app import app
from worker.settings import PREFIX, SECRETS, Settings
from worker.web.app import create_app
from worker.web.door import Door

_RELEASED = Path(__file__).with_name("released")
_WEBHOOKS = {"channel.test", "reminder.due", "send.failed", "entry.unreadable"}


def released(part):
    lines = (line.partition(": ") for line in (_RELEASED / f"{part}.txt").read_text().splitlines())
    return {(subject, name) for subject, _, names in lines for name in names.split()}


def release(part, pairs):
    names = defaultdict(list)
    for subject, name in sorted(released(part) | pairs):
        names[subject].append(name)
    (_RELEASED / f"{part}.txt").write_text("".join(f"{each}: {' '.join(names[each])}\n" for each in names))


def declared():
    """Commands with their flags and arguments, settings, Python names and HTTP routes."""
    settings = [*Settings.model_fields, *(f"{secret}_file" for secret in SECRETS)]
    return {
        *_command("sendlater", get_command(cli.app)),
        *(("settings", PREFIX + name.upper()) for name in settings),
        *_python_names(),
        *_routes(),
        *(("tasks of worker.app", name) for name in app.tasks if not name.startswith("celery.")),
    }


def _command(path, command):
    """A flag that takes a value ends in `=`. An argument is known by its place, since its name is never typed."""
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    for param in command.params:
        if param in arguments:
            names = [f"<{arguments.index(param) + 1}>"]
        else:
            names = [flag + ("" if param.is_flag else "=") for flag in (*param.opts, *param.secondary_opts)]
        for name in names:
            yield f"command {path}", name
            if isinstance(choices := param.type_descriptor.annotation, EnumType):
                yield from ((f"command {path}", name + choice.value) for choice in choices)
            if not param.required:
                yield f"optional in {path}", name
    for name, subcommand in getattr(command, "commands", {}).items():
        yield f"command {path}", name
        yield from _command(f"{path} {name}", subcommand)


def _routes():
    """Each route's statuses and parameters, and the members of what is sent and answered."""
    document = create_app(Door(None, None, None, None), None).openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            names = [*operation["responses"], *(each["name"] for each in operation.get("parameters", ()))]
            yield from ((f"route {method.upper()} {path}", name) for name in names)
    for name, schema in document["components"]["schemas"].items():
        yield from (
            (f"schema {name}", member) for member in schema.get("properties") or schema.get("enum", ())
        )


def _python_names():
    public = [(module, name) for module in (sendlater, testing) for name in module.__all__]
    for module, name in public:
        exported = getattr(module, name)
        yield f"python {module.__name__}", name
        if not isinstance(exported, type):
            yield from ((f"python {name}", value) for value in typing.get_args(exported))
            continue
        yield from ((f"python {name} is", base.__name__) for base in exported.__mro__[1:-1])
        if dataclasses.is_dataclass(exported):
            yield from ((f"python {name}", field.name) for field in dataclasses.fields(exported))
        for method, function in inspect.getmembers(exported, inspect.isfunction):
            if not method.startswith("_") or method in ("__init__", "__enter__", "__exit__"):
                yield f"python {name}", method
                yield from ((f"python {name}.{method}", way) for way in _ways_to_pass(function))


def _ways_to_pass(function):
    """By name, by place, or not at all."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if place and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield parameter.name
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"{parameter.name}<{place}>"
            if parameter.default is not parameter.empty:
                yield f"{parameter.name}={parameter.default!r}"


def _members(document, path=""):
    if isinstance(document, dict):
        for name, value in document.items():
            yield path + name
            yield from _members(value, f"{path}{name}.")
    elif isinstance(document, list):
        for item in document:
            yield from _members(item, path)


def printed(rig, box, receiver, folder):
    """The JSON of every command that ends by itself, and of webhooks, with something in each list."""
    pairs = set()

    def run(command, *arguments, status=0):
        """A switch among the words of `command` gives its document a subject of its own."""
        ran = rig.cli(*command.split(), *arguments, "--json")
        assert status in (None, ran.status), f"{command}: {ran.err}"
        pairs.update((f"json {command}", member) for member in _members(ran.json))
        return ran.json

    alice = box.add_holder("alice")
    _add_holder(run, alice, folder)
    run("channel set push", *push_command(box, alice, folder)[3:])
    run("channel set apprise", f"json://{receiver.url.removeprefix('http://')}")
    run("channel set webhook", receiver.url)
    run("channel clear")
    run("channel set webhook", receiver.url, "--secret", receiver.secret, "--reveal")
    run("channel test")
    subscription = run("subscription add", receiver.url)["id"]
    run("subscription list")
    for command in ("subscription rotate", "subscription resume", "subscription remove"):
        run(command, subscription)
    token = run("token create", "--holder", "alice")["id"]
    run("token list")
    run("token revoke", token)
    run("strands", "--realm", alice.realm_id)
    _plan(run, alice, folder)
    for command in ("agenda", "forecast", "pause", "resume", "cancel --all --dry-run"):
        run(command)
    _keep_drafts_and_saved_items(run, alice)
    rig.start()
    _deliver(run, rig, box, alice, receiver)
    _pin(run, rig, box, alice)
    for hook in (hook.json for hook in receiver.received if hook.json["type"] in _WEBHOOKS):
        pairs.update((f"webhook {hook['type']}", member) for member in _members(hook))
    for command in ("sync", "list", "status", "report", "audit", "holder list"):
        run(command)
    run("doctor", status=None)
    rig.stop()
    for command in ("migrate", "prune", "keys generate", "keys public", "keys rotate"):
        run(command)
    for command in ("holder pause", "holder resume"):
        run(command, "alice")
    run("copy-database", "--to", f"sqlite:///{folder / 'copy.db'}")
    run("copy-database --unmark")
    run("holder remove", "alice", "--yes")
    laptop = Laptop(folder / "laptop", newcomer(box, "bob"))
    for subject, argument in (("json enrol", box.url), ("json enrol --forget", "--forget")):
        pairs.update((subject, member) for member in _members(laptop.run(argument, "--json").json))
    return pairs


def _add_holder(run, alice, folder):
    (bundles := folder / "bundles").mkdir()
    (bundles / "alice.json").write_text(json.dumps(alice.bundle))
    (bundles / "broken.json").write_text("{}")
    run("holder add", bundles / "alice.json")
    run("holder add", bundles, status=1)


def _plan(run, alice, folder):
    strand, later = ("--strand", alice.strand_id), ("--at", "in 1h")
    message = run("send", "Hello", *strand, *later)["id"]
    run("edit", message, "--text", "Hello again")
    run("cancel", message)
    pinned = run("send --pin", "Pinned", *strand, *later)
    run("show", pinned["id"])
    run("show", pinned["pins"][0]["id"])
    run("snooze", alice.realm_id, "--until", "in 1h")
    run("remind --repeat daily", alice.realm_id, "--at", "in 2h")
    series = run("send --repeat daily", "Daily", *strand, *later)["id"]
    run("series list")
    run("series edit", series, "--text", "Each day", "--skip-holidays", "DE")
    run("series unskip", series, "--through", "tomorrow")
    for command in ("series show", "series pause", "series resume", "series skip", "series stop"):
        run(command, series)
    for at, status in (("in 1h", 0), ("never", 2)):
        (folder / "rows.csv").write_text(f"strand,at,text\n{alice.strand_id},{at},Imported\n")
        run("import", folder / "rows.csv", status=status)


def _keep_drafts_and_saved_items(run, alice):
    run("draft set", alice.strand_id, "First")
    [key] = [key for key in alice.entries if key.startswith("ak.draft.")]
    alice.app.delete(key)
    [copy] = run("draft set", alice.strand_id, "Second")["copies"]
    run("draft restore", copy["copy"])
    run("draft show", alice.strand_id)
    run("draft list")
    run("draft schedule", alice.strand_id, "--at", "in 1h")
    run("draft discard", alice.strand_id)
    run("saved add", alice.strand_id, "--note", "A note")
    run("saved list")
    run("saved remove", alice.strand_id)


def _deliver(run, rig, box, alice, receiver):
    box.inject(faults.Rejected("policy_denied"), match="Refused once")
    box.inject(faults.Problem(503, "temporarily_unavailable", retry_after=3600), match="Stuck", times=None)
    alice.app.write_unreadable("ak.reminders.v1:damaged")
    run("remind", alice.strand_id, "--at", "now", "--note", "A note")
    refused = run("send", "Refused once", "--strand", alice.strand_id, "--at", "in 1h")["id"]
    run("send-now", refused)
    rig.wait_for(refused, "failed")
    wait_until(lambda: {hook.json["type"] for hook in receiver.received} >= _WEBHOOKS, what="the webhooks")
    run("show", refused)
    run("retry", refused)
    rig.wait_for(refused, "sent")
    stuck = alice.app.schedule("Stuck", time.time() - 1, alice.add_strand())
    run("sync")
    wait_until(lambda: any(rig.results(stuck)))
    run("abandon", stuck)


def _pin(run, rig, box, alice):
    moved = alice.add_strand()
    kept, contested = (
        alice.app.send_now(alice.app.schedule(text, time.time(), moved)).replace(":event:", ":message:")
        for text in ("Kept", "Contested")
    )
    other_app = Client(alice)
    pin(other_app, "add", contested, moved, rank="a")
    for command, *place in (("pin add",), ("pin reorder", "--first")):
        rig.wait_for(run(command, kept, "--in", moved, *place)["id"], "sent")
    # Without the Event that added the pin, the one that moves it is listed as refused.
    page = scan(other_app, scope_of(other_app, moved), after_position=None, limit=100).json
    del page["committed_events"][-2]
    box.inject(faults.RawReply(200, json.dumps(page)), "scan")
    run("pin list", moved)
    alice.move_to_new_circle(moved)
    rig.wait_for(run("pin remove", contested, "--in", moved)["id"], "sent")
    run("pin list", moved)


def served(fleet):
    """A fleet's metrics with their labels, and the JSON of the commands that start servers."""
    worker, demo = fleet.worker(), fleet.sendlater("demo", "--json")
    sandbox = fleet.sendlater("sandbox", "--holder", "ann", "--newcomer", "ben", "--json")
    scrape = worker.scrape()
    wait_until(lambda: sandbox.out.endswith("\n}\n"), 60, "the sandbox's document")
    assert demo.wait() == 0, demo.err
    types = [line.split()[2:] for line in scrape.text.splitlines() if line.startswith("# TYPE")]
    return {
        *((f"metric {name}", kind) for name, kind in types),
        *(
            (f"metric {each.name}", "=".join(label))
            for each in scrape.samples
            for label in each.labels.items()
        ),
        *(("json sandbox", member) for member in _members(json.loads(sandbox.out))),
        # Which series the demo shows depends on how its run went.
        *(("json demo", member) for member in _members(json.loads(demo.out) | {"metrics": None})),
    }
