"""The public names are those of the manual, and its examples run."""

import inspect
import re
from dataclasses import fields, is_dataclass
from typing import get_args, get_type_hints

import sendlater
from dispatch.model.deliveries import Kind, State
from dispatch.model.series import SeriesState
from sendlater import testing
from tests.support.manual import PYTHON_EXAMPLES, PYTHON_PAGE

EXPORTED = [getattr(module, name) for module in (sendlater, testing) for name in module.__all__]


def methods(owner):
    return {name: each for name, each in inspect.getmembers(owner, inspect.isfunction) if name[0] != "_"}


def test_the_manuals_examples_run(monkeypatch):
    names = {}
    with testing.Sandbox() as sandbox:
        monkeypatch.setenv("SCHEDULER_URL", sandbox.url)
        monkeypatch.setenv("SCHEDULER_TOKEN", sandbox.token)
        exec(PYTHON_EXAMPLES, names)
        assert [message.text for message in sandbox.messages] == ["The build is green"]

    [example] = [each for name, each in names.items() if name.startswith("test_")]
    with testing.Sandbox() as sandbox:
        example(sandbox)


def test_the_manual_gives_every_name_signature_and_member():
    expected = [f"`{member.name}`" for each in EXPORTED if is_dataclass(each) for member in fields(each)]
    for name, method in (methods(sendlater.Scheduler) | methods(testing.Sandbox)).items():
        parameters = list(inspect.signature(method).parameters.values())[1:]
        expected.append(f"`{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}`")

    assert [words for words in expected if words not in PYTHON_PAGE] == []
    assert [
        n for n in sendlater.__all__ + testing.__all__ if not re.search(rf"`[\w.]*\b{n}\b", PYTHON_PAGE)
    ] == []


def test_the_async_form_has_the_same_methods_awaited():
    blocking, awaited = methods(sendlater.Scheduler), methods(sendlater.AsyncScheduler)

    assert {name: inspect.signature(each) for name, each in blocking.items()} == {
        name: inspect.signature(each) for name, each in awaited.items()
    }
    assert all(map(inspect.iscoroutinefunction, awaited.values()))
    assert not any(map(inspect.iscoroutinefunction, blocking.values()))


def test_the_literal_types_are_the_real_states_and_kinds():
    for public, real in (
        (sendlater.State, State),
        (sendlater.Kind, Kind),
        (sendlater.SeriesState, SeriesState),
    ):
        assert set(get_args(public)) == set(real)


def test_no_internal_type_shows():
    classes = [each for each in EXPORTED if isinstance(each, type)]
    hints = [get_type_hints(each) for owner in classes for each in (owner, *methods(owner).values())]

    shown = repr((hints, [each.__mro__ for each in classes]))
    assert re.findall(r"\b(?:dispatch|persistence|sandbox|worker)\.\w+", shown) == []
