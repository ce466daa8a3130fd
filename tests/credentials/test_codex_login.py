"""Codex's ChatGPT login, whose refresh tokens work once and whose file the host uses too."""

import json
import threading

import pytest

from harness.agents import CodexLogin, install
from harness.backends import need
from harness.keys import bearer
from harness.waiting import wait_for

URL = "https://chatgpt.com/backend-api/codex/responses"
LOGIN = {"CODEX_LOGIN": {"source": {"login": "codex"}}}

# As Codex does on a second 401: it refreshes by itself, and then calls.
FAKE_CODEX = f"""#!/bin/sh
token() {{ grep -o "$1\\": *\\"[^\\"]*" | cut -d'"' -f3; }}
echo ready; read line
body="{{\\"refresh_token\\": \\"$(token refresh_token <~/.codex/auth.json)\\"}}"
new=$(curl -sS https://auth.openai.com/oauth/token --json "$body" | token access_token)
curl -sS --fail {URL} -H "Authorization: Bearer $new"; cat ~/.codex/auth.json
"""


def key_in_use(proxy, upstream, name: str = "CODEX_LOGIN") -> str:
    assert proxy.get(URL, bearer(proxy.tokens[name])).status == 200
    return upstream.last_key


def test_a_good_access_token_is_used_as_it_is_and_only_for_codex(egress, upstream):
    login = CodexLogin(egress, upstream)
    proxy = egress.serve(credentials={"MINE": {"source": {"login": "codex"}}})

    assert key_in_use(proxy, upstream, "MINE") == login.saved["access_token"]
    assert login.refreshes == 0
    chats = proxy.get("https://chatgpt.com/backend-api/conversations", bearer(proxy.tokens["MINE"]))
    assert chats.refusal == (403, "rule_not_matched")


def test_one_that_is_about_to_end_is_renewed_and_written_back(egress, upstream):
    login = CodexLogin(egress, upstream, seconds_left=400)
    proxy = egress.serve(credentials=LOGIN)

    assert key_in_use(proxy, upstream) == login.saved["access_token"]
    assert (login.refreshes, login.reuses) == (1, 0)
    assert json.loads(login.file.read_text())["other"] == 1
    assert login.file.stat().st_mode & 0o077 == 0
    assert login.trade(login.saved["refresh_token"]), "Codex on the host is logged out"


@pytest.mark.parametrize("first", ["host", "daemon"])
def test_two_sandboxes_and_the_host_refresh_at_the_same_moment(egress, upstream, project, first):
    need("bwrap")
    login = CodexLogin(egress, upstream)
    install(egress, "codex", FAKE_CODEX)
    egress.configure(credentials={})
    sandboxes = []
    for _ in range(2):
        sandboxes.append(egress.spawn("agent", "codex"))
        sandboxes[-1].expect("ready")

    old = login.saved["refresh_token"]

    def refresh_on_host():
        """It saves its result only after the daemon has been turned away."""
        tokens = login.trade(old)
        threading.Timer(0.3, login.save, [tokens]).start()

    login.before_answer = refresh_on_host if first == "host" else lambda: None
    login.save(login.tokens(seconds_left=200))
    for sandbox in sandboxes[:1]:
        sandbox.type("\n")
    wait_for("a refresh", lambda: login.refreshes and old not in login.file.read_text())
    proxy = egress.proxy()
    wait_for("the new key", lambda: key_in_use(proxy, upstream) == login.saved["access_token"])
    sandboxes[1].type("\n")

    assert [sandbox.wait() for sandbox in sandboxes] == [0, 0]
    assert all("hello from the provider" in sandbox.output for sandbox in sandboxes)
    assert upstream.last_key == login.saved["access_token"]
    assert (login.refreshes, login.reuses) == (1, 1 if first == "host" else 0)
    assert login.trade(login.saved["refresh_token"]), "Codex on the host is logged out"


def test_a_login_that_has_ended_is_not_tried_again_until_the_user_logs_in(egress, upstream):
    login = CodexLogin(egress, upstream, seconds_left=0)
    login.trade(login.saved["refresh_token"])
    egress.serve(credentials={"CODEX_LOGIN": {"optional": True}})

    assert "run `codex login`" in egress("status").stdout
    login.save(login.tokens())
    wait_for("the new login", lambda: egress.credentials()["CODEX_LOGIN"]["ready"])
    assert login.reuses == 1
