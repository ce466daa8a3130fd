"""The real coding agents, put on the PATH as their installers would; and Codex's login."""

import base64
import json
import threading
import time
from pathlib import Path

import pytest

from harness.egress import REPOSITORY, Egress
from harness.keys import make_key
from harness.model import send_json
from harness.upstream import Upstream
from provider import Call

PROGRAMS = {
    "claude": "agents-venv/lib/*/site-packages/claude_agent_sdk/_bundled/claude",
    "codex": "agents-venv/lib/*/site-packages/codex_cli_bin/bin/codex",
    "aider": "agents-venv/bin/aider",
    "hermes": "hermes-venv/bin/hermes",
}
ACCOUNT = "account-1234"


def install(egress: Egress, name: str, program: Path | str) -> Path:
    """Into ~/.local/bin: a link to a path, or else a script."""
    path = egress.home / ".local/bin" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(program, Path):
        path.symlink_to(program)
    else:
        path.write_text(program)
        path.chmod(0o755)
    egress.environment["PATH"] = f"{path.parent}:/usr/bin:/bin"
    return path


def install_agent(egress: Egress, name: str) -> None:
    found = next((REPOSITORY / "build").glob(PROGRAMS[name]), None)
    install(egress, name, found or pytest.skip(f"{name} is not installed; run `make test-agents`"))


def jwt(claims: dict, signature: str) -> str:
    parts = (json.dumps(part).encode() for part in ({"alg": "RS256"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(p).decode().rstrip("=") for p in parts), signature])


class CodexLogin:
    """The host's auth.json, and a server on which each refresh token works once."""

    def __init__(self, egress: Egress, upstream: Upstream, seconds_left: int = 86400):
        self.file = egress.home / ".codex/auth.json"
        self.refreshes = self.reuses = 0
        self.before_answer = lambda: None
        self._lock = threading.Lock()
        self.file.parent.mkdir(exist_ok=True)
        self.save(self.tokens(seconds_left))
        upstream.routes["/oauth/token"] = self._answer
        accounts = [
            {
                "id": ACCOUNT,
                "plan_type": "plus",
                "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
            }
        ]
        upstream.routes["/backend-api/wham/accounts/check"] = lambda call: send_json(
            call, {"accounts": accounts, "default_account_id": ACCOUNT}
        )

    @property
    def saved(self) -> dict:
        return json.loads(self.file.read_text())["tokens"]

    def tokens(self, seconds_left: int = 86400) -> dict:
        account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT}
        identity = {"email": "user@acme.test", "https://api.openai.com/auth": account}
        claims = {"exp": int(time.time()) + seconds_left}
        return {
            "id_token": jwt(identity, make_key("identity")),
            "access_token": jwt(claims, make_key(f"access {self.refreshes}")),
            "refresh_token": make_key(f"refresh {self.refreshes}"),
        }

    def save(self, tokens: dict) -> None:
        """In place and without a lock, as Codex does."""
        login = {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": ACCOUNT}, "other": 1}
        self.file.write_text(json.dumps(login | {"last_refresh": "2026-01-01T00:00:00Z"}))

    def trade(self, refresh_token: str) -> dict | None:
        with self._lock:
            if refresh_token != self.tokens()["refresh_token"]:
                self.reuses += 1
                return None
            self.refreshes += 1
            return self.tokens()

    def _answer(self, call: Call) -> None:
        request = json.loads(call.read_body())
        assert call.request.header("Content-Type") == "application/json"
        self.before_answer()
        tokens = self.trade(request["refresh_token"])
        send_json(
            call, tokens or {"error": {"code": "refresh_token_reused"}}, 200 if tokens else 401
        )
