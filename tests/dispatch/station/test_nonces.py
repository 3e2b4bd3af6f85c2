"""A server that wants nonces in its DPoP proofs (RFC 9449)."""

import base64
import json
from collections import Counter

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from dispatch.model.deliveries import State
from sandbox.serving.server import Served, Server
from tests.support.grants import reach_half_life, state_of, wait_for_successor
from tests.support.laptop import Laptop, newcomer
from tests.support.pipeline import ago, texts, wait_for_reason


class Front(Served):
    """Stands before a sandbox, and lets only proofs with the current nonce through."""

    def __init__(self):
        self._server = Server("127.0.0.1", 0)
        self.url, self.port = self._server.url, None
        self.nonce = "first"
        self.is_insatiable = False
        self.challenges = Counter()

    async def handler(self, request):
        body = await request.read()
        if proof := request.headers.get("DPoP"):
            claims = json.loads(base64.urlsafe_b64decode(proof.split(".")[1] + "=="))
            if self.is_insatiable or claims.get("nonce") != self.nonce:
                return self._challenge(is_gate="/gate/" in request.path)
        behind = URL(f"http://127.0.0.1:{self.port}{request.raw_path}", encoded=True)
        options = {"headers": request.headers, "data": body or None, "allow_redirects": False}
        async with aiohttp.request(request.method, behind, **options) as reply:
            return web.Response(status=reply.status, body=await reply.read(), headers=reply.headers)

    def _challenge(self, is_gate):
        self.challenges["gate" if is_gate else "station"] += 1
        headers = {"DPoP-Nonce": self.nonce}
        if is_gate:
            return web.json_response({"error": "use_dpop_nonce"}, status=400, headers=headers)
        headers["WWW-Authenticate"] = 'DPoP error="use_dpop_nonce"'
        problem = {"type": "https://arkret.org/problems/unauthenticated"}
        return web.json_response(problem, status=401, headers=headers)


@pytest.fixture
def front():
    with Front() as started:
        yield started


@pytest.fixture
def box(make_box, front):
    made = make_box(feed=False, public_url=front.url)
    front.port = made.port
    return made


def test_a_nonce_is_asked_for_once_and_then_kept(rig, box, front):
    alice = rig.enrol(box)
    front.challenges.clear()
    front.nonce = "second"

    for number in range(3):
        alice.app.schedule(str(number), ago(9 - number))
        rig.sync()

    assert (len(rig.deliveries()), front.challenges) == (3, {"station": 1})


def test_a_submit_that_is_refused_for_its_nonce_is_tried_again_on_record(rig, box, front):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.hooks.after["freeze"].append(lambda *_: setattr(front, "nonce", "second"))
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert (rig.results(plan_id), texts(alice)) == (["retryable", "committed"], ["hello"])


def test_a_grant_is_refreshed_at_a_gate_that_wants_one(rig, box, front):
    alice = rig.enrol(box)
    rig.hooks.after["begin_refresh"].append(lambda *_: setattr(front, "nonce", "second"))
    reach_half_life(rig)
    rig.start()

    wait_for_successor(rig, alice)


def test_a_server_that_takes_no_nonce_at_all_signs_nobody_out(rig, box, front):
    plan_id = rig.enrol(box).app.schedule("hello", ago(1))
    rig.sync()
    front.is_insatiable = True
    rig.start()

    wait_for_reason(rig, plan_id, "use_dpop_nonce")

    assert state_of(rig) == "active"


def test_enrolment_gives_the_nonce_too(box, front, tmp_path):
    assert Laptop(tmp_path / "laptop", newcomer(box)).enrol(front.url).exists()
    assert front.challenges == {"gate": 1}
