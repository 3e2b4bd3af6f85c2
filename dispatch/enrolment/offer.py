"""What a Station offers to a device that wants to join an account."""

from dataclasses import dataclass, replace

from dispatch.enrolment.requests import Caller, CallFailed, reading
from dispatch.errors import BadInput, SendlaterError
from dispatch.model.stations import StationIdentity, authentication_of, parse_description
from dispatch.protocol.errors import ProtocolError
from dispatch.station.link import DESCRIBE

_DESCRIBE = replace(DESCRIBE, name="describe the Station")
_PAIRING = "ak.operation_bundle.station.device_pairing_handoff.v1"


@dataclass(frozen=True, slots=True)
class Offer:
    identity: StationIdentity
    pairs_devices: bool
    issuer: str
    discovery_url: str
    client_id: str | None


def read_offer(caller: Caller, url: str) -> Offer:
    try:
        document = caller.call(_DESCRIBE, f"{url}/_arkret/describe", query={"service_kind": "station"})
        identity = parse_description(document, url).identity
    except ProtocolError as error:
        raise BadInput(f"{url} cannot be used, since {error}", "check the Station's address") from None
    except CallFailed as failure:
        if failure.status == 404:
            raise BadInput(f"There is no Arkret Station at {url}", "check the address") from None
        raise
    with reading("The Station's description"):
        for method in authentication_of(document).get("methods", []):
            if method["method"] == "oidc":
                return Offer(
                    identity,
                    _PAIRING in document.get("supported_operation_bundles", []),
                    str(method["issuer_uri"]),
                    str(method["openid_configuration_url"]),
                    str(method.get("client_id") or "") or None,
                )
    raise SendlaterError(
        f"The Station at {url} offers no OpenID login, which is the only kind that sendlater can use",
        "ask its operator to turn one on",
    )
