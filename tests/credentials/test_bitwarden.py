"""The `bitwarden` source. `bws` is a stand-in that prints what the real one is documented to."""

import json
import platform

import pytest
import yaml

from harness.egress import ACME
from harness.keys import ACME_KEY, OPENROUTER_KEY, OTHER_KEY, bearer, make_key
from harness.upstream import API
from harness.waiting import wait_for

PROJECT = "e325ea69-a3ab-4dff-836f-b02e013fe530"
ACCESS_TOKEN = f"0.{PROJECT}.{make_key('client secret')}:c2VhbGVk=="
LOGIN = {"BWS_ACCESS_TOKEN": ACCESS_TOKEN}
FROM_BITWARDEN = {
    "bitwarden": {"project_id": PROJECT},
    "credentials": {"ACME_KEY": ACME | {"source": "bitwarden"}},
}


def listing(*secrets: tuple[str, str]) -> str:
    common = {"object": "secret", "projectId": PROJECT, "note": ""}
    items = [common | {"key": name, "value": value} for name, value in secrets]
    return f"cat <<'END'\n{json.dumps(items, indent=2)}\nEND"


class Bws:
    """Lives where Hermes installs its own copy, and first in PATH, so no real one is ever run."""

    def __init__(self, egress):
        self._program = egress.home / ".hermes/bin/bws"
        self._program.parent.mkdir(parents=True)
        self._calls = egress.home / "bws.log"
        egress.environment["PATH"] = f"{self._program.parent}:{egress.environment['PATH']}"

    def answer(self, script: str) -> None:
        draft = self._program.with_suffix(".draft")
        draft.write_text(
            f'#!/bin/sh\necho "$* $NO_COLOR $BWS_SERVER_URL" >> {self._calls}\n'
            f'[ "$BWS_ACCESS_TOKEN" = "{ACCESS_TOKEN}" ] || exit 1\n{script}\n'
        )
        draft.chmod(0o700)
        draft.replace(self._program)

    @property
    def calls(self) -> list[str]:
        return [line.strip() for line in self._calls.read_text().splitlines()]


@pytest.fixture
def bws(egress):
    return Bws(egress)


def write_hermes_config(egress, **sections) -> None:
    (egress.home / ".hermes/config.yaml").write_text(yaml.safe_dump(sections))


def key_sent(egress, upstream, name="ACME_KEY", host=API) -> str:
    proxy = egress.proxy()
    assert proxy.get(f"https://{host}/", bearer(proxy.tokens[name])).status == 200
    return upstream.last_key


def sources(egress) -> dict:
    credentials = yaml.safe_load(egress.config.read_text())["credentials"]
    return {name: (settings or {}).get("source") for name, settings in credentials.items()}


def test_keys_come_by_name_and_a_refresh_follows_the_project(egress, upstream, bws):
    bws.answer(listing(("OPENROUTER_API_KEY", OPENROUTER_KEY), ("acme key", ACME_KEY)))
    credentials = {
        "OPENROUTER_API_KEY": {"source": "bitwarden"},
        "ACME_KEY": ACME | {"source": {"bitwarden": "acme key", "refresh": "1s"}},
    }
    settings = {"project_id": PROJECT, "server_url": "https://bw.test", "access_token_env": "BW"}
    keys = {"BW": ACCESS_TOKEN, "OPENROUTER_API_KEY": OTHER_KEY}

    egress.serve(keys, credentials=credentials, bitwarden=settings)

    assert bws.calls[0] == f"secret list {PROJECT} --output json 1 https://bw.test"
    assert key_sent(egress, upstream, "OPENROUTER_API_KEY", "openrouter.ai") == OPENROUTER_KEY
    assert key_sent(egress, upstream) == ACME_KEY
    bws.answer(listing(("acme key", OTHER_KEY)))
    wait_for("the new key", lambda: key_sent(egress, upstream) == OTHER_KEY)


FAILURES = {
    "a refused token": (f"echo 'Error: bad token {ACCESS_TOKEN}' >&2; exit 1", "Error: bad token"),
    "no organization": ("true", "no organization"),
    "not JSON": ("echo ID Key Value", "list of secrets"),
    "a missing secret": (listing(("OTHER", OTHER_KEY)), "no secret named ACME_KEY"),
    "two values": (listing(("ACME_KEY", ACME_KEY), ("ACME_KEY", OTHER_KEY)), "several secrets"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_stops_the_start_though_dotenv_has_such_a_key(egress, bws, failure):
    script, cause = FAILURES[failure]
    bws.answer(script)
    egress.write_keys(**LOGIN, ACME_KEY=ACME_KEY)
    egress.configure(**FROM_BITWARDEN)

    said = egress("start", code=1).stderr

    assert "ACME_KEY" in said
    assert cause in said


def test_setup_moves_keys_to_bitwarden_and_back_live(egress, upstream, bws):
    bws.answer(listing(("ACME_KEY", OTHER_KEY), ("GROQ_API_KEY", make_key("groq", "gsk_"))))
    keys = LOGIN | {"ACME_KEY": ACME_KEY, "OPENROUTER_API_KEY": OPENROUTER_KEY}
    tokens = egress.serve(keys).tokens
    write_hermes_config(egress, secrets={"bitwarden": {"project_id": PROJECT}})

    said = egress("setup", "--from-bitwarden").stdout
    egress("setup")

    moved = {"OPENROUTER_API_KEY": None, "ACME_KEY": "bitwarden", "GROQ_API_KEY": "bitwarden"}
    assert sources(egress) == moved
    assert "ACME_KEY, now from Bitwarden" in said
    assert "OPENROUTER_API_KEY, which Bitwarden does not have" in said
    assert "protect BWS_ACCESS_TOKEN" not in said
    assert key_sent(egress, upstream) == OTHER_KEY

    before = egress.snapshot()
    assert "GROQ_API_KEY" in egress("setup", "--no-bitwarden", code=1).stderr
    assert egress.snapshot() == before

    egress.write_keys(**keys, GROQ_API_KEY=make_key("local groq", "gsk_"))
    egress("setup", "--no-bitwarden")
    assert key_sent(egress, upstream) == ACME_KEY
    assert egress.proxy().tokens.items() >= tokens.items()


def test_a_first_setup_follows_hermes_credential_source(egress, bws):
    bws.answer(listing(("OPENROUTER_API_KEY", OPENROUTER_KEY), ("ACME_KEY", ACME_KEY)))
    egress.write_keys(**LOGIN)
    secrets = {"bitwarden": {"project_id": PROJECT}}
    write_hermes_config(egress, secrets=secrets, proxy={"credential_source": "bitwarden"})

    egress("setup")
    egress("protect", "ACME_KEY", API)

    assert sources(egress) == {"OPENROUTER_API_KEY": "bitwarden", "ACME_KEY": "bitwarden"}


def test_setup_says_what_is_missing_and_writes_nothing(egress, bws):
    bws.answer(listing())
    assert "project_id" in egress("setup", "--from-bitwarden", code=1).stderr
    write_hermes_config(egress, secrets={"bitwarden": {"project_id": PROJECT}})
    assert "BWS_ACCESS_TOKEN" in egress("setup", "--from-bitwarden", code=1).stderr
    assert not egress.config.exists()


def test_bws_is_looked_for_in_hermes_bin_then_in_path_then_among_hermes_tools(egress, upstream):
    target = {"aarch64": "linux-arm64"}.get(platform.machine(), "linux-x64")
    folders = [".hermes/profiles/work/bin", "path"]
    folders += [f".hermes/tools/bws-{version}-{target}" for version in ("2.10.0", "2.9.0")]
    moved, foreign = f"runtime/bws-2.0.0-{target}", ".hermes/tools/bws-3.0.0-darwin-arm64"
    for folder in (*folders, moved, foreign):
        program = egress.home / folder / "bws"
        program.parent.mkdir(parents=True)
        secrets = json.dumps([{"key": "ACME_KEY", "value": make_key(folder)}])
        program.write_text(f"#!/bin/sh\necho '{secrets}'\n")
        program.chmod(0o700)
    egress.environment |= {
        "PATH": str(egress.home / "path"),
        "HERMES_HOME": str(egress.home / ".hermes/profiles/work"),
        "HERMES_EGRESS_HOME": str(egress.state),
        "BWS_ACCESS_TOKEN": ACCESS_TOKEN,
    }
    credentials = {"ACME_KEY": {"hosts": [API], "source": "bitwarden"}}
    egress.serve(credentials=credentials, bitwarden={"project_id": PROJECT})

    for folder in folders:
        egress("reload")
        assert key_sent(egress, upstream) == make_key(folder)
        (egress.home / folder / "bws").chmod(0o600)
    egress("restart", env={"HERMES_RUNTIME_DIR": str(egress.home / "runtime")})
    assert key_sent(egress, upstream) == make_key(moved)
