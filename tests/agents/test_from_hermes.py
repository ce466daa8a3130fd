"""For those who come from `hermes egress`: its settings, and the flags of its `setup`."""

from contextlib import closing

import pytest
import yaml

from harness.keys import OPENROUTER_KEY
from harness.network import IPV4
from harness.upstream import API, Upstream

USUAL = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15"]
USUAL += ["127.0.0.0/8", "169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10"]


def copy(egress, **sections) -> str:
    egress.dotenv.parent.mkdir(exist_ok=True)
    egress.dotenv.with_name("config.yaml").write_text(yaml.safe_dump(sections))
    return egress("setup", "--from-hermes").stdout


def upstream_section(egress) -> dict:
    return yaml.safe_load(egress.config.read_text()).get("upstream") or {}


def test_every_setting_that_is_not_copied_is_named(egress):
    egress.write_config("listen: []\nsandbox: {container_cpu: 2, timeout: 9}\n")
    terminal = {
        "backend": "ssh",
        "singularity_image": "a",
        "container_cpu": 4,
        "env_passthrough": ["A"],
    }
    proxy = {"enabled": True, "auto_install": True, "enforce_on_docker": False, "tunnel_port": 9191}
    proxy |= {"allow_env_fallback": True, "credential_source": "bitwarden", "of_tomorrow": 1}
    carried = {"timeout": 9, "container_memory": 512}

    said = copy(egress, terminal=terminal | carried, proxy=proxy)

    named = {line.split()[0] for line in said.splitlines() if "is not copied, as" in line}
    assert named == {f"terminal.{key}" for key in terminal} | {f"proxy.{key}" for key in proxy}
    assert "without a key" in said


def test_what_hermes_config_holds_stays_text(egress):
    said = copy(egress, proxy={"a\x1b[2J": 1, "extra_allowed_hosts": ["b\x1b[2J"]})

    assert "\x1b" not in said
    assert "proxy.extra_allowed_hosts (line" in said


def test_a_denied_range_is_copied_once_and_is_never_dialled(egress, network, identity):
    network.dns.records = {API: [IPV4]}
    with closing(Upstream(identity.server_context(), network.listen(IPV4, 443))) as server:
        proxy = egress.serve(upstream={"allow_cidrs": [f"{IPV4}/32"]})

        for _ in range(2):
            copy(egress, proxy={"upstream_deny_cidrs": [f"{IPV4}/32"]})
        response = proxy.get(f"https://{API}/")

        assert upstream_section(egress)["deny_cidrs"] == [f"{IPV4}/32"]
        assert response.refusal == (403, "address_not_allowed")
        assert "upstream.deny_cidrs" in response.error["message"]
        assert server.connections == 0


@pytest.mark.parametrize("denied", [[], USUAL[1:]], ids=["empty", "without 10/8"])
def test_a_list_that_opens_private_ranges_opens_none_here_and_says_how_to(egress, denied):
    said = copy(egress, proxy={"upstream_deny_cidrs": denied})
    egress("allow", "*")

    assert "stays closed here: 10.0.0.0/8" in said
    assert "upstream.allow_cidrs" in said
    assert "address_not_allowed" in egress("check", "https://10.1.2.3/", code=1).stdout


def test_hermes_usual_ranges_do_not_close_the_public_internet(egress):
    said = copy(egress, proxy={"upstream_deny_cidrs": [*USUAL, "::ffff:0:0/96", "10/8"]})
    egress("allow", "*")

    assert upstream_section(egress)["deny_cidrs"] == USUAL
    assert said.count("proxy.upstream_deny_cidrs") == 2
    egress("check", "https://11.2.3.4/")


@pytest.mark.parametrize("flags", [[], ["--rotate-tokens"]], ids=["alone", "with a rotation"])
def test_restart_starts_the_daemon_and_then_replaces_it(configured, flags):
    assert "hermes-egress start" not in configured("setup", "--restart").stdout
    first = configured.status()["pid"]

    configured("setup", "--restart", *flags)

    assert configured.status()["pid"] not in {first, None}


def test_no_restart_starts_nothing_and_leaves_a_running_daemon_up_to_date(egress):
    egress("setup", "--no-restart", "--listen", "127.0.0.1:0")
    assert not egress.status()["running"]
    egress("start")
    pid = egress.status()["pid"]
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)

    egress("setup", "--no-restart")

    assert egress.status()["pid"] == pid
    assert egress.credentials()["OPENROUTER_API_KEY"]["ready"]


def test_a_restart_that_fails_says_that_the_setup_is_saved(egress, upstream):
    done = egress("setup", "--restart", "--listen", upstream.address, code=1)

    assert "the setup is saved, but the restart failed" in done.stderr
    assert egress.config.exists()


def test_the_two_flags_exclude_each_other(egress):
    assert "not both" in egress("setup", "--restart", "--no-restart", code=2).stderr
    assert not egress.config.exists()
