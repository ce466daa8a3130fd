"""`setup` without questions, the state that it makes, and rotation."""

import json
import stat

import pytest
import yaml

from harness.keys import ACME_KEY, OPENROUTER_KEY, OTHER_KEY, bearer, make_key
from harness.upstream import API

GROQ_KEY = make_key("groq", "gsk_")


def mode_of(path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def configured_credentials(egress) -> dict:
    return yaml.safe_load(egress.config.read_text()).get("credentials") or {}


def test_the_state_is_private_whatever_the_umask(egress):
    egress.program = ["sh", "-c", 'umask 0 && exec "$@"', "sh", *egress.program]
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)

    egress("setup", "--yes", "--listen", "127.0.0.1:0")
    egress("start")

    assert mode_of(egress.state) == 0o700
    for name in ("ca.key", "tokens.json", "audit.log", "daemon.log"):
        assert mode_of(egress.state / name) == 0o600, name
    assert "version" in json.loads((egress.state / "tokens.json").read_text())


@pytest.mark.parametrize("flags", [["--yes"], []], ids=["--yes", "no terminal"])
def test_unasked_it_adopts_model_providers_only_and_lists_the_rest(egress, flags):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY, GH_TOKEN=OTHER_KEY, ACME_API_KEY=ACME_KEY)

    done = egress("setup", *flags, env={"GROQ_API_KEY": GROQ_KEY})

    said = done.stdout + done.stderr
    assert set(configured_credentials(egress)) == {"OPENROUTER_API_KEY", "GROQ_API_KEY"}
    assert "protect GH_TOKEN" in said
    assert "protect ACME_API_KEY" in said
    assert not yaml.safe_load(egress.config.read_text()).get("allow")


def test_only_limits_what_is_adopted(egress):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY, GROQ_API_KEY=GROQ_KEY, GH_TOKEN=OTHER_KEY)

    egress("setup", "--yes", "--only", "GROQ_API_KEY,GH_TOKEN")

    assert set(configured_credentials(egress)) == {"GROQ_API_KEY", "GH_TOKEN"}


def test_without_keys_it_says_how_to_add_one(egress):
    done = egress("setup", "--yes")

    assert ".env" in done.stdout + done.stderr
    assert configured_credentials(egress) == {}


def test_a_key_from_the_shell_is_not_saved_and_its_absence_does_not_stop_a_start(egress):
    egress("setup", "--yes", "--listen", "127.0.0.1:0", env={"GROQ_API_KEY": GROQ_KEY})

    assert not egress.dotenv.exists()
    assert configured_credentials(egress)["GROQ_API_KEY"]["optional"] is True
    assert "GROQ_API_KEY" in egress("start").stderr
    assert egress.credentials()["GROQ_API_KEY"]["ready"] is False
    assert "GROQ_API_KEY" not in egress.client_environment()


def test_run_again_it_adds_what_is_new_and_keeps_tokens_ca_and_edits(egress):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)
    egress("setup", "--yes", "--listen", "127.0.0.1:0")
    egress.write_config("# my own note\n" + egress.config.read_text() + "workers: 2  # and this\n")
    egress("start")
    lines = egress.config.read_text().splitlines()
    token, ca = egress.proxy().tokens["OPENROUTER_API_KEY"], (egress.state / "ca.key").read_bytes()

    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY, GROQ_API_KEY=GROQ_KEY)
    egress("setup", "--yes")

    assert [line for line in egress.config.read_text().splitlines() if line in lines] == lines
    assert (egress.state / "ca.key").read_bytes() == ca
    assert egress.proxy().tokens["OPENROUTER_API_KEY"] == token
    assert egress.credentials()["GROQ_API_KEY"]["ready"] is True


def test_run_again_with_nothing_new_it_changes_nothing(egress):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)
    egress("setup", "--yes")
    before = egress.snapshot()

    egress("setup", "--yes")

    assert egress.snapshot() == before


def test_tunnel_port_sets_the_listeners_port(egress):
    egress("setup", "--yes", "--tunnel-port", "19090")

    assert yaml.safe_load(egress.config.read_text())["listen"] == "127.0.0.1:19090"


@pytest.mark.parametrize(
    ("variables", "folder"),
    [({"HERMES_HOME": "h"}, "h/egress"), ({"HERMES_HOME": "h", "HERMES_EGRESS_HOME": "e"}, "e")],
)
def test_the_environment_chooses_the_state_folder(egress, variables, folder):
    env = {name: str(egress.home / value) for name, value in variables.items()}

    egress("setup", "--yes", env=env)

    config = egress.home / folder / "egress.yaml"
    assert config.is_file()
    assert egress("config", env=env).stdout == f"{config}\n"
    assert not egress.state.exists()


@pytest.mark.parametrize("command", [["setup", "--rotate-tokens"], ["--rotate-tokens"]])
def test_rotation_applies_live_even_to_open_connections(egress, proxy, token, upstream, command):
    connection, daemon = proxy.tunnel(API), egress.status()["pid"]
    assert connection.get("/", bearer(token)).status == 200

    egress(*command)

    fresh = egress.proxy().tokens
    assert set(fresh.values()).isdisjoint(proxy.tokens.values())
    assert connection.get("/", bearer(token)).refusal == (401, "token_invalid")
    assert proxy.get(f"https://{API}/", bearer(fresh["ACME_KEY"])).status == 200
    assert upstream.last_key == ACME_KEY
    assert egress.status()["pid"] == daemon


def test_rotation_with_grace_does_not_cut_a_stream_under_way(egress, proxy, token, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held", bearer(token))
    call = upstream.take()

    egress("setup", "--rotate-tokens", "--grace", "1m")
    call.reply(b"finished")

    assert connection.response().body == b"finished"


def test_rotation_while_stopped_holds_after_the_next_start(egress, token):
    egress("stop")
    egress("setup", "--rotate-tokens")
    egress("start")

    assert egress.proxy().get(f"https://{API}/", bearer(token)).refusal == (401, "token_invalid")


def test_listen_may_name_the_port_that_the_daemon_already_has(egress, proxy):
    egress("setup", "--yes", "--listen", proxy.address)

    assert yaml.safe_load(egress.config.read_text())["listen"] == proxy.address
    assert egress.status()["listen"] == [proxy.address]
    assert proxy.get(f"https://{API}/").status == 200
