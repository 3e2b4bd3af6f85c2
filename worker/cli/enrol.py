"""`sendlater enrol`"""

import os
from collections.abc import Mapping
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from tzlocal import get_localzone_name

from dispatch.errors import BadInput, SendlaterError
from dispatch.protocol.timestamps import format_timestamp
from dispatch.when.times import find_zone
from worker.cli.common import AsJson, Run, command_group, connect, settings
from worker.cli.terminal import local_time, print_json, say, warn
from worker.local.files import write_private_file

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.enrolment.record import Choices, Record
    from worker.local.enrolments import Enrolments

group = command_group()


class SetEvent(StrEnum):
    WRAPPED = "wrapped"
    BARE = "bare"


class TitleRule(StrEnum):
    SDK = "sdk"
    SPEC = "spec"


def require_enrol_extra(what: str) -> None:
    if not all(map(find_spec, ("mnemonic", "segno"))):
        raise SendlaterError(
            f"{what} needs the enrol extra", "in sendlater's checkout, run: pip install '.[enrol]'"
        )


@group.command()
def enrol(
    station_url: Annotated[
        str | None, typer.Argument(metavar="[STATION_URL]", help="Such as https://station.example.")
    ] = None,
    login: Annotated[bool, typer.Option("--login", help="Renew a login that has ended.")] = False,
    unlock: Annotated[
        bool, typer.Option("--unlock", help="Fetch the account secret after it changed.")
    ] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Delete the device's keys from this machine.")
    ] = False,
    encrypted: Annotated[
        bool | None,
        typer.Option(
            "--encrypted/--no-encrypted",
            help="Let sendlater join, and so be able to read, your encrypted conversations; or end that.",
            show_default=False,
        ),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="KEY", help="Seal the bundle to a fleet's 'keys public'.")
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add the holder to the local database; write no file.")
    ] = False,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Where the bundle is written.")] = None,
    holder: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to call the holder; else the account's handle.")
    ] = None,
    paste: Annotated[
        bool, typer.Option("--paste", help="The browser is on another machine: paste its last address.")
    ] = False,
    client_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The login client that the operator registered.")
    ] = None,
    set_event: Annotated[
        SetEvent | None, typer.Option(help="The form in which the Station takes writes; wrapped at first.")
    ] = None,
    collection_title: Annotated[
        TitleRule | None,
        typer.Option(help="How the holder's apps compare collections' titles; sdk at first."),
    ] = None,
    accept_station_change: Annotated[
        bool,
        typer.Option("--accept-station-change", help="Trust the Station although its login has changed."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make sendlater a device of your Arkret account. Run it on your own machine; run it again to resume."""
    if login + unlock + forget > 1 or not (station_url or login or unlock or forget or encrypted is not None):
        raise BadInput("Give a STATION_URL to enrol, or one of --login, --unlock and --forget")
    if forget and encrypted is not None:
        raise BadInput("--forget makes no bundle", "leave out either it, or --encrypted and --no-encrypted")
    if add and (to is not None or out is not None):
        raise BadInput("--add writes no file", "leave out either it, or --to and --out")
    if out in ("", "-"):
        raise BadInput("A bundle is not printed", "give --out a file's name")
    from dispatch.enrolment.record import Choices
    from worker.local.enrolments import Enrolments

    loaded = settings()
    url, enrolments = _checked_url(station_url), Enrolments(loaded.home)
    known = enrolments.find(url, _checked_name(holder))
    if known is None and (url is None or login or unlock or forget):
        raise BadInput(
            "No such enrolment was made from this machine",
            "use the one that you enrolled from, or start with 'sendlater enrol STATION_URL'",
        )
    if known and forget:
        _forget(enrolments, known, as_json)
        return
    require_enrol_extra("Enrolment")
    from dispatch.enrolment import flow as enrolling
    from worker.cli.prompts import Terminal

    url = known.station.url if known else str(url)
    loaded.policy.check_address(url, "The Station's address")
    dialect = {"set_event": set_event, "collection_title": collection_title}
    choices = _updated(known.choices if known else Choices(), to, add, out, client_id, dialect)
    if encrypted is not None:
        choices.encrypted = encrypted
    # A database that cannot be used should show before the holder has done anything.
    connection = connect() if choices.add else None
    goal = enrolling.Goal.LOGIN if login else enrolling.Goal.UNLOCK if unlock else enrolling.Goal.ENROL
    request = enrolling.Request(goal, url, holder, choices, paste, accept_station_change)
    record = enrolling.enrol(request, known, enrolments, Terminal(), loaded.policy)
    _hand_over(enrolments, record, connection, out, accept_station_change, as_json)


def _checked_url(text: str | None) -> str | None:
    from dispatch.model.addresses import station_base_url

    try:
        return station_base_url(text if "://" in text else f"https://{text}") if text else None
    except ValueError as error:
        raise BadInput(
            f"STATION_URL is not valid ({error})", "write it like https://station.example"
        ) from None


def _checked_name(name: str | None) -> str | None:
    from dispatch.model.bundle import check_name

    try:
        return None if name is None else check_name(name)
    except ValueError as error:
        raise BadInput("--holder is not valid", f"{error}") from None


def _updated(
    earlier: "Choices",
    to: str | None,
    add: bool,
    out: str | None,
    client_id: str | None,
    dialect: Mapping[str, StrEnum | None],
) -> "Choices":
    """Once a bundle has been sealed, a renewal that names no key is sealed too."""
    from dispatch.enrolment.handover import parse_public_key

    choices = earlier.model_copy()
    if to is not None:
        parse_public_key(to := to.strip())
        choices.to = to
    if add or to or out:
        choices.add = add
    if client_id is not None:
        if not (0 < len(client_id) <= 512 and client_id.isascii() and client_id.isprintable()):
            raise BadInput("--client-id is 1 to 512 ASCII characters", "copy it from the operator again")
        choices.client_id = client_id
    choices.dialect = choices.dialect.model_copy(
        update={name: rule.value for name, rule in dialect.items() if rule}
    )
    return choices


def _hand_over(
    enrolments: "Enrolments",
    record: "Record",
    connection: tuple[Run, "Commands"] | None,
    out: str | None,
    accept_station_change: bool,
    as_json: bool,
) -> None:
    from dispatch.enrolment.handover import seal

    bundle, to, path = record.bundle(_own_zone()), record.choices.to, None
    if connection:
        run, commands = connection
        try:
            run(commands.add_holder(bundle, accept_station_change))
        except SendlaterError:
            warn(
                f"For a file to add instead, with no new pairing: sendlater enrol {record.station.url} --out FILE"
            )
            raise
    else:
        usual = Path(f"{record.name}.{'sealed' if to else 'bundle'}.json")
        # Path.is_dir raises on a name that is too long, which the write explains better.
        is_folder = out is None or out.endswith("/") or os.path.isdir(out)  # noqa: PTH112
        path = Path(out or "", usual if is_folder else "")
        write_private_file(path, (seal(bundle, to) if to else bundle.to_bytes()) + b"\n")
    record.grant, record.has_fresh_secret = None, False
    enrolments.save(record)

    if as_json:
        print_json(
            {
                **_naming(record),
                "bundle": path and str(path),
                "sealed": bool(path and to),
                "grant_expires_at": format_timestamp(bundle.grant.expiry),
            }
        )
    elif path is None:
        say(f"Added {record.name} at {record.station.url}. To stay signed in, keep 'sendlater run' going.")
    else:
        say(f"Wrote {path}. It must reach 'sendlater holder add' before {local_time(bundle.grant.expiry)}.")
        say("Only that fleet can open it." if to else "It is not sealed: whoever reads it can act as you.")


def _forget(enrolments: "Enrolments", record: "Record", as_json: bool) -> None:
    enrolments.forget(record)
    if as_json:
        print_json(_naming(record))
    else:
        say(f"This machine has forgotten {record.name}'s device.")
    warn("The device stays authorised on the account until you revoke it in an Arkret app.")


def _naming(record: "Record") -> dict[str, str]:
    return {
        "name": record.name,
        "station_url": record.station.url,
        "principal_id": record.account.principal_id,
        "device_id": record.device.id,
    }


def _own_zone() -> str | None:
    """The holder's zone, so that 'tomorrow 9am' on the fleet's machine means theirs."""
    try:
        name = get_localzone_name()
        find_zone(name)
    except (BadInput, LookupError, OSError, ValueError):
        return None
    return name or None
