"""A real HTTP server on a rig's database, and clients for it."""

from contextlib import ExitStack

import requests

from worker.web.server import serving_in_thread


class Api(requests.Session):
    """Takes paths in place of URLs, and follows no redirect."""

    def __init__(self, url, secret=None):
        super().__init__()
        self.url, self.trust_env = url, False
        if secret is not None:
            self.headers["Authorization"] = f"Bearer {secret}"

    def request(self, method, path, **options):
        return super().request(
            method, self.url + path, **{"timeout": 60, **options, "allow_redirects": False}
        )

    def succeed(self, method, path, status=200, **options):
        """The document of a request that has to succeed."""
        reply = self.request(method, path, **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def schedule(self, text="hello", strand="General", at="in 1h", **members):
        return self.succeed(
            "POST", "/v1/messages", 201, json={"text": text, "strand": strand, "at": at, **members}
        )


class Web(ExitStack):
    def __init__(self, rig, **settings):
        """`settings` are laid over the rig's, as values of `Settings`."""
        super().__init__()
        self.rig = rig
        self.url = self.enter_context(
            serving_in_thread(rig.settings.model_copy(update=settings), ("127.0.0.1", 0))
        )

    def token(self, holder, **options):
        """The secret of a new token, which without a holder is an operator's."""
        return self.rig.client.create_token(holder, **options)[1]

    def client(self, secret=None):
        return self.enter_context(Api(self.url, secret))


def refusal(reply):
    """The status and the code of a problem document."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply.text
    return reply.status_code, reply.json()["code"]
