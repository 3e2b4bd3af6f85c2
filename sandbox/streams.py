from sandbox.calls import Call, Reply
from sandbox.problems import Refusal
from sandbox.station import Station


def scan(station: Station, call: Call) -> Reply:
    raise Refusal(501, "not_implemented")
