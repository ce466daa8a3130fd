"""`protect`, `allow` and `check` in daily use, and the choice between Claude's two credentials."""

import pytest
import yaml

from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, OTHER_KEY, bearer, make_key
from harness.upstream import API, DENIED, DOCS

HANDWRITTEN = """\
# Mine.
allow:   # why not
    # the manuals
    - docs.acme.test   # keep

credentials:
    ACME_KEY: {hosts: [api.acme.test]}  # flow
    OPENROUTER_API_KEY:   # bare

# The end.
listen: []
"""
EDITED = """\
# Mine.
allow:   # why not
    # the manuals
    - docs.acme.test   # keep
    - {host: "*.cdn.acme.test", methods: [GET, HEAD], git_fetch: true}

credentials:
    ACME_KEY: {hosts: [api.acme.test, "eu.acme.test:8443"]}  # flow
    OPENROUTER_API_KEY:   # bare
      hosts:
        - openrouter.ai
        - router.acme.test
    OTHER_KEY:
      hosts: [other.acme.test]

# The end.
listen: []
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_edits_keep_comments_and_layout(egress, newline):
    egress.write_keys(**DEFAULT_KEYS, OTHER_KEY=OTHER_KEY)
    egress.write_config(HANDWRITTEN.replace("\n", newline))

    egress("allow", "--read-only", "*.cdn.acme.test")
    egress("allow", DOCS, "brief.acme.test")
    egress("allow", "--remove", "brief.acme.test")
    egress("protect", "ACME_KEY", "EU.acme.test:8443", API)
    egress("protect", "OPENROUTER_API_KEY", "router.acme.test")
    egress("protect", "OTHER_KEY", "other.acme.test")

    assert egress.config.read_bytes().decode() == EDITED.replace("\n", newline)


def test_protect_says_when_the_daemon_cannot_see_a_key_from_this_shell(egress, proxy, upstream):
    shell = {"OTHER_KEY": OTHER_KEY}

    said = egress("protect", "OTHER_KEY", DENIED, env=shell).stdout
    assert "hermes-egress restart" in said
    assert "get a token" not in said

    egress("restart", env=shell)
    proxy = egress.proxy()
    proxy.get(f"https://{DENIED}/", bearer(proxy.tokens["OTHER_KEY"]))
    assert upstream.last_key == OTHER_KEY


def test_allow_says_when_other_settings_change_what_an_entry_does(configured):
    credentials = {"ACME_KEY": {"hosts": [API, "*.cdn.acme.test"]}}
    configured.configure(credentials=credentials, allow=[DOCS, "*.acme.test"])
    caveats = {
        f"--remove {DOCS}": "still reachable, by the entry for *.acme.test",
        f"--read-only {API}": "also takes what that credential admits",
        f"--remove {API}": "still reachable, as a host of ACME_KEY",
        "eu.cdn.acme.test": "keeps the key of ACME_KEY from it",
        "127.0.0.1:8000": "allow_cidrs",
    }

    for arguments, caveat in caveats.items():
        assert caveat in configured("allow", *arguments.split()).stdout
    assert configured("allow", "*.other.test").stdout == "*.other.test is allowed.\n"
    assert configured("allow", "--remove", "*.other.test").stdout.count("\n") == 1


def test_a_failed_edit_changes_nothing(egress):
    egress.serve(DEFAULT_KEYS | {"OTHER_KEY": OTHER_KEY}, allow=[{"host": DOCS, "tunnel": True}])
    before = egress.snapshot()
    mistakes = {
        "protect UNSET_KEY a.test": ".env",
        "protect OTHER_KEY *": "anybody",
        f"protect OTHER_KEY {DOCS}": "tunnel",
        f"protect {ACME_KEY} a.test": "variable",
        "allow a.test https://b.test/c": "b.test",
        f"allow --remove {DOCS} absent.test": "absent.test",
        "allow --review a.test": "--review",
    }

    for command, advice in mistakes.items():
        done = egress(*command.split(), code=None)
        assert done.returncode, command
        assert advice in done.stderr, command
        assert egress.snapshot() == before, command


def test_edits_that_the_daemon_rejects_are_all_undone(egress):
    slow = {"hosts": [DOCS], "optional": True, "source": {"command": ["sleep", "0.05"]}}
    egress.serve(credentials={"OPENROUTER_API_KEY": None, "SLOW_KEY": slow})
    egress.write_keys()
    before = egress.snapshot()

    edits = [egress.spawn("allow", f"host{number}.test") for number in range(3)]

    for edit in edits:
        assert edit.wait() != 0
        assert "nothing was changed" in edit.errors
    assert egress.snapshot() == before


def test_review_offers_the_denied_hosts_and_applies_the_answers(egress, proxy):
    for host in ("acme.test", "cdn.acme.test", DENIED, DENIED):
        proxy.get(f"https://{host}/")
    proxy.request("POST", "https://acme.test/", body=b"x")
    egress.audit(5)

    listed = egress("allow", "--review").stdout
    assert "hermes-egress allow acme.test\n" in listed
    assert f"hermes-egress allow --read-only {DENIED}\n" in listed

    review = egress.on_terminal("allow", "--review")
    review.answer(r"\nacme.test: 2 requests.*?\[n\] ", "y")
    review.answer(rf"{DENIED}: 2 requests, reading only.*?\[n\] ", "r")
    review.answer(r"cdn.acme.test: 1 request,.*?\[n\] ", "")
    assert review.wait() == 0

    assert proxy.request("POST", "https://acme.test/", body=b"x").status == 200
    assert proxy.get(f"https://{DENIED}/").status == 200
    assert proxy.request("POST", f"https://{DENIED}/", body=b"x").status == 403
    assert proxy.get("https://cdn.acme.test/").status == 403
    assert DENIED not in egress("allow", "--review").stdout


# A setting of a credential or a whole line, and what the message must offer.
MISTAKES = {
    "source: vault": "{command:",
    "source: {env: A, file: b}": "one of",
    "source: {comand: [a]}": "command",
    "source: {command: op read x}": "list",
    "source: {command: []}": "list",
    "source: {command: ['']}": "missing",
    "source: {file: ''}": "missing",
    "source: {bitwarden: []}": "bitwarden",
    "source: {env: a-b}": "ACME_KEY",
    "source: {command: [a], timeout: 0}": "longer than zero",
    "refresh: often": "30s",
    "rate: 600": "600/min",
    "rate: 0/s": "600/min",
    "methods: []": "admit nothing",
    "methods: GET POST": "[GET, HEAD]",
    "paths: [v1/*]": "/v1/*",
    "paths: [/v1/../admin]": "never match",
    "sandbox: {only: [ACME_KYE]}": "ACME_KEY",
    "bitwarden: {project: a}": "project_id",
}


def test_a_wrong_setting_is_reported_with_its_line(egress):
    for text, advice in MISTAKES.items():
        indent = "" if text.startswith(("sandbox", "bitwarden")) else "    "
        egress.write_config(f"credentials:\n  ACME_KEY:\n    hosts: [{API}]\n{indent}{text}\n")

        done = egress("check", API, code=None)

        assert done.returncode == 2, text
        assert "egress.yaml:4:" in done.stderr, text
        assert advice in done.stderr, text


SUBSCRIPTION, API_KEY = "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"
CLAUDE = {
    SUBSCRIPTION: make_key("subscription", "sk-ant-oat01-"),
    API_KEY: make_key("anthropic", "sk-ant-api03-"),
}


def protected(egress) -> set[str]:
    return set(yaml.safe_load(egress.config.read_text())["credentials"])


def test_the_wizard_asks_which_of_claudes_credentials_and_a_later_setup_keeps_that(
    egress, upstream
):
    egress.write_keys(**CLAUDE)
    wizard = egress.on_terminal("setup")
    wizard.answer(r"Which should sandboxes use\?.*?\] ", "")
    wizard.answer(r"bills the key.*Which should sandboxes get\?.*?\] ", "1")
    wizard.answer(r"Choose \[1\] ", "")
    assert wizard.wait() == 0

    assert f"protect {API_KEY}" in egress("setup", "--yes").stdout
    assert protected(egress) == {SUBSCRIPTION}

    egress.pin()
    egress("start")
    proxy = egress.proxy()
    assert proxy.tokens[SUBSCRIPTION].startswith("sk-ant-oat01-")
    proxy.get("https://api.anthropic.com/v1/messages", bearer(proxy.tokens[SUBSCRIPTION]))
    assert upstream.last_key == CLAUDE[SUBSCRIPTION]

    assert "bill the API key" in egress("setup", "--only", API_KEY).stdout
    assert protected(egress) == set(CLAUDE)
