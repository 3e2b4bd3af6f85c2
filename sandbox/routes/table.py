"""The operations that the sandbox serves, and the checks that come before any of them."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from sandbox.authority import login, pairing, refresh
from sandbox.routes import (
    account_data,
    backups,
    feed,
    packages,
    people,
    push,
    queue,
    reads,
    root_backups,
    roster,
    signatures,
    snapshots,
    streams,
    submit,
)
from sandbox.state.limits import DESCRIBE_PATH
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply
from sandbox.wire.problems import Refusal

MAX_BODY_BYTES = 8 << 20
PUSH_PATH = "/_arkret/edge/push/notify"


@dataclass(frozen=True)
class Route:
    name: str
    method: str
    path: str  # a regular expression, whose group is the call's argument
    operation: str | None  # None for what a browser asks for
    handler: Callable[[Station, Call], Reply | Awaitable[Reply]]


_SELF = "/_arkret/self"
_ENTRY = f"{_SELF}/account_data/([^/]+)"
_BACKUPS = f"{_SELF}/keys/backups"
_PACKAGES = f"{_SELF}/keys/keypackages"
_PAIRINGS = "/_arkret/open/device-pairing/requests"

ROUTES = (
    Route("submit", "POST", f"{_SELF}/events", "ak.self.events.command.submit.v1", submit.submit),
    Route("get", "GET", _ENTRY, "ak.self.account_data.resource.get.v1", account_data.get_entry),
    Route("put", "PUT", _ENTRY, "ak.self.account_data.resource.replace.v1", account_data.write_entry),
    Route("delete", "DELETE", _ENTRY, "ak.self.account_data.resource.delete.v1", account_data.write_entry),
    Route(
        "list", "GET", f"{_SELF}/account_data", "ak.self.account_data.read.list.v1", account_data.list_entries
    ),
    Route(
        "subscribe",
        "GET",
        f"{_SELF}/account/subscribe",
        "ak.self.account.stream.subscribe.v1",
        feed.subscribe,
    ),
    Route("describe", "GET", DESCRIBE_PATH, "ak.server.read.describe.v1", reads.describe),
    Route(
        "read_event",
        "GET",
        f"{_SELF}/committed-events/([^/]+)",
        "ak.self.committed_event.resource.get.v1",
        reads.read_event,
    ),
    Route(
        "snapshot",
        "GET",
        f"{_SELF}/realm-state-snapshot/head",
        "ak.self.realm_state_snapshot.read.manifest_head.v1",
        snapshots.snapshot,
    ),
    Route(
        "list_strands",
        "GET",
        f"{_SELF}/realms/([^/]+)/strands",
        "ak.self.strand.read.list.v1",
        reads.list_strands,
    ),
    Route(
        "current_principal",
        "POST",
        f"{_SELF}/account/current-principal",
        "ak.self.current_principal.read.resolve.v1",
        reads.current_principal,
    ),
    Route(
        "refresh",
        "POST",
        f"{reads.GATE_PATH}/session-grants/refresh",
        "ak.gate.account.command.refresh_session_grant.v1",
        refresh.refresh,
    ),
    Route("scan", "POST", f"{_SELF}/streams/scan", "ak.self.committed_event.read.scan.v1", streams.scan),
    Route(
        "list_streams",
        "GET",
        f"{_SELF}/realms/([^/]+)/streams",
        "ak.self.realm.read.streams.v1",
        streams.list_streams,
    ),
    Route(
        "ack",
        "POST",
        f"{_SELF}/device_messages/ack",
        "ak.self.device_messages.command.ack.v1",
        queue.acknowledge,
    ),
    Route("push", "POST", PUSH_PATH, "ak.edge.push.command.notify.v1", push.notify),
    Route("discover", "GET", re.escape(login.DISCOVERY_PATH), None, login.discover),
    Route("login_page", "GET", login.AUTHORIZE_PATH, None, login.authorize),
    Route("log_in", "POST", login.AUTHORIZE_PATH, None, login.authorize),
    Route(
        "handoff",
        "POST",
        f"{reads.GATE_PATH}/authentication-handoffs",
        "ak.gate.account.exchange.create_handoff.v1",
        login.create_handoff,
    ),
    Route("stage", "POST", _PAIRINGS, "ak.open.device_pairing.command.stage.v1", pairing.stage),
    Route(
        "finalize",
        "POST",
        f"{reads.GATE_PATH}/device-pairing/finalizations",
        "ak.gate.account.command.finalize_device_pairing.v1",
        pairing.finalize,
    ),
    Route(
        "pairing_status",
        "POST",
        f"{_PAIRINGS}/status",
        "ak.open.device_pairing.read.status.v1",
        pairing.status,
    ),
    Route(
        "issue",
        "POST",
        f"{reads.GATE_PATH}/session-grants",
        "ak.gate.account.command.issue_session_grant.v1",
        pairing.issue_grant,
    ),
    Route("list_backups", "GET", _BACKUPS, "ak.self.keys.backups.read.list.v1", backups.list_backups),
    Route(
        "challenge",
        "POST",
        f"{_BACKUPS}/([^/]+)/unlock-challenge",
        "ak.self.keys.backups.command.issue_unlock_challenge.v1",
        backups.challenge,
    ),
    Route(
        "unlock",
        "POST",
        f"{_BACKUPS}/([^/]+)/unlock",
        "ak.self.keys.backups.command.unlock.v1",
        backups.unlock,
    ),
    Route(
        "put_backup",
        "PUT",
        f"{_BACKUPS}/([^/]+)",
        "ak.self.keys.backups.resource.replace.v1",
        root_backups.put_backup,
    ),
    Route(
        "recovery_policy",
        "GET",
        "/_arkret/root/identity/recovery-policy",
        "ak.root.identity.recovery_policy.resource.get.v1",
        root_backups.recovery_policy,
    ),
    Route(
        "query_keys", "POST", f"{_SELF}/keys/query", "ak.self.keys.read.lookup.v1", root_backups.query_keys
    ),
    Route("upload_packages", "POST", f"{_PACKAGES}/upload", packages.UPLOAD, packages.upload),
    Route(
        "query_claim",
        "POST",
        f"{_PACKAGES}/claims/query",
        "ak.self.keys.keypackages.read.claim.v1",
        packages.query_claim,
    ),
    Route("consume", "POST", f"{_PACKAGES}/consume", packages.CONSUME, packages.consume),
    Route("revoke_packages", "POST", f"{_PACKAGES}/revoke", packages.REVOKE, packages.revoke),
    Route(
        "queue", "GET", f"{_SELF}/device_messages", "ak.self.device_messages.read.list.v1", queue.read_queue
    ),
    Route(
        "roster",
        "POST",
        f"{_SELF}/mls/roster-authority/query",
        "ak.self.mls.read.roster_authority.v1",
        roster.roster,
    ),
    Route(
        "group_material",
        "POST",
        f"{_SELF}/mls/group-state-material/query",
        "ak.self.mls.read.group_state_material.v1",
        roster.material,
    ),
    Route(
        "authority_bundle",
        "POST",
        "/_arkret/open/realm-authority/bundle",
        "ak.open.realm_authority.read.bundle.v1",
        reads.authority_bundle,
    ),
    Route("read_realm", "GET", f"{_SELF}/realms/([^/]+)", "ak.self.realm.resource.get.v1", people.read_realm),
    Route(
        "read_circle", "GET", f"{_SELF}/circles/([^/]+)", "ak.self.circle.resource.get.v1", people.read_circle
    ),
    Route(
        "profiles",
        "POST",
        f"{_SELF}/actor-profiles/query",
        "ak.self.actor_profile.read.resolve.v1",
        people.profiles,
    ),
    Route("contacts", "GET", f"{_SELF}/contacts", "ak.self.contact.read.list.v1", people.contacts),
    Route(
        "resolve_direct",
        "POST",
        f"{_SELF}/direct-conversations/resolve",
        "ak.self.direct_conversation.read.resolve.v1",
        people.resolve_direct,
    ),
)


def resolve(routes: Sequence[Route], method: str, raw_path: str) -> tuple[Route, str]:
    known_path = False
    for route in routes:
        if found := re.fullmatch(route.path, raw_path):
            if route.method == method:
                return route, unquote(found[1]) if found.lastindex else ""
            known_path = True
    raise Refusal(405, "method_not_allowed") if known_path else Refusal(404, "unrecognized_endpoint")


def screen(station: Station, route: Route, call: Call) -> None:
    if route.operation is None:
        return
    if route.name == "subscribe" and not station.options.feed:
        raise Refusal(404, "unrecognized_endpoint")
    selectors = call.headers.getall("Arkret-Operation", [])
    if not selectors:
        raise Refusal(400, "operation_selector_required")
    if selectors != [route.operation]:
        raise Refusal(422, "unsupported_operation_version", f"send {route.operation}, once")
    if "Content-Encoding" in call.headers:
        raise Refusal(415, "unsupported_content_encoding")
    if len(call.body) > MAX_BODY_BYTES:
        raise Refusal(413, "payload_too_large", "a body is at most 8 MiB")
    if call.raw_path.startswith(_SELF):
        signatures.check_session_signature(station, call)
    if route.method == "GET":
        return
    if call.headers.get("Content-Type", "").partition(";")[0].strip() != "application/json":
        raise Refusal(415, "unsupported_media_type", "send application/json")
    try:
        _ = call.json
    except Refusal as refusal:
        # Non-canonical bytes are refused before authentication, broken syntax only after it.
        if refusal.code != "json_invalid":
            raise
