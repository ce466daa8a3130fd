"""A token endpoint, and a Google service account that names it."""

import json
import os
from functools import cache
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from harness.keys import make_key
from harness.upstream import Upstream
from provider import Call, Request

AUTH = "acme.test"  # on no credential's list of hosts
TOKEN_URL = f"https://{AUTH}/token"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
GOOGLE = "GOOGLE_APPLICATION_CREDENTIALS"

os.environ["NO_GCE_CHECK"] = "true"


def access_token(number: int) -> str:
    return make_key(f"access {number}", "ya29.")


def refresh_token(number: int) -> str:
    return make_key(f"refresh {number}", "1//")


def form_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.body.decode()))


class TokenEndpoint:
    """Gives out access_token(1), access_token(2) and so on, unless it is told to fail."""

    def __init__(self, upstream: Upstream):
        self.requests: list[Request] = []
        self.lifetime: int | str = 3600
        self.failure: tuple[int, str] | None = None
        self.rotates = False  # then each answer has the next refresh_token()
        self._issued = 0
        upstream.routes["/token"] = self._answer

    def _answer(self, call: Call) -> None:
        call.read_body()
        self.requests.append(call.request)
        if self.failure:
            call.reply(self.failure[1].encode(), self.failure[0])
            return
        self._issued += 1
        answer = {"access_token": access_token(self._issued), "expires_in": self.lifetime}
        if self.rotates:
            answer["refresh_token"] = refresh_token(self._issued)
        call.reply(json.dumps(answer).encode())


@cache
def _account_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def public_key() -> bytes:
    return _account_key().public_key().public_bytes(Encoding.PEM, PublicFormat.PKCS1)


def service_account() -> dict[str, str]:
    pem = _account_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return {
        "type": "service_account",
        "project_id": "acme-project",
        "private_key_id": make_key("key id"),
        "private_key": pem.decode(),
        "client_email": "robot@acme-project.test",
        "token_uri": TOKEN_URL,
    }


def shows_private_key(text: str) -> bool:
    """The first line is the same in many keys."""
    return any(line in text for line in service_account()["private_key"].splitlines()[2:-2])
