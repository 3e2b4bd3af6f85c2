"""The manual is held to the code."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from dispatch.model.notices import NoticeType
from worker import cli
from worker.settings import PREFIX, SECRETS, Settings

CHECKOUT = Path(__file__).parents[1]
DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", *sorted(DOCS.glob("*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def links(page):
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def documented_settings():
    rows = re.findall(rf"^\| `{PREFIX}(\w+)` \| (.+?) \| (.+) \|$", read(DOCS / "settings.md"), re.MULTILINE)
    return {name.lower(): (default, meaning) for name, default, meaning in rows}


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_the_settings_page_names_every_setting_and_marks_the_secrets():
    documented = documented_settings()

    assert documented.keys() == Settings.model_fields.keys()
    assert {name for name, (_, meaning) in documented.items() if meaning.startswith("Secret.")} == {*SECRETS}


@pytest.mark.parametrize("name", [name for name in Settings.model_fields if name != "home"])
def test_the_documented_default_is_the_real_one(name, monkeypatch):
    written, _ = documented_settings()[name]
    default = Settings.model_fields[name].default

    if written == "none":
        assert default in (None, ())
    else:
        monkeypatch.setenv(PREFIX + name.upper(), written.strip("`"))
        assert getattr(Settings(), name) == default


def test_every_command_is_documented_with_its_options():
    tables = read(DOCS / "commands.md").partition("\n## WHEN")[0]
    first_cells = " ".join(re.findall(r"^\| (`.+?`) \|", tables, re.MULTILINE))
    usages = re.findall(r"`([a-z-]+(?: [a-z]+)*)([^`]*)`", first_cells)
    everywhere = {"--holder", "--json"}

    assert {name: set(re.findall(r"--[a-z-]+", rest)) - everywhere for name, rest in usages} == {
        name: {option for param in command.params for option in param.opts if option.startswith("--")}
        - everywhere
        for name, command in commands(get_command(cli.app))
    }


def test_every_notice_is_documented():
    assert [notice for notice in NoticeType if f"`{notice}`" not in read(DOCS / "reminders.md")] == []


def test_each_guarantee_names_a_test_that_exists():
    rows = re.findall(
        r"^\| G(\d+) \|.*\[`(test_\w+)`\]\((.+)\)", read(DOCS / "architecture.md"), re.MULTILINE
    )

    assert [int(number) for number, _, _ in rows] == list(range(1, 12))
    assert [name for _, name, path in rows if f"def {name}(" not in read(DOCS / path)] == []


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_relative_links_resolve():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")

    assert broken == []
