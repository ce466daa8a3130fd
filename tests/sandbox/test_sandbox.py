"""What a container is given, what it cannot reach, and how its link survives."""

import os
import signal
from pathlib import Path

import pytest

from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, MARK, OTHER_KEY, bearer
from harness.processes import family_of, visible_text
from harness.upstream import API, DENIED, DOCS, PLAIN
from harness.waiting import wait_for

LINK = "127.77.0.1"
TRUST_VARIABLES = [
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "DENO_CERT", "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
]

pytestmark = pytest.mark.usefixtures("configured")


def status_of(url: str = f"https://{API}/", token: str = "$ACME_KEY", flags: str = "") -> str:
    """A command that prints the status of one request."""
    header = f'-H "Authorization: Bearer {token}"'
    return f"curl -sS -o /dev/null -w '%{{http_code}}' {header} {flags} {url}"


def variables_in(shell) -> dict[str, str]:
    return dict(line.split("=", 1) for line in shell("env").splitlines())


def test_the_container_is_hardened_and_has_no_network(sandboxes):
    shell = sandboxes.shell()
    settings = sandboxes.inspect()["HostConfig"]

    assert settings["NetworkMode"] == "none"
    assert shell("ls /sys/class/net") == "lo"
    assert shell("grep NoNewPrivs /proc/self/status").split() == ["NoNewPrivs:", "1"]
    assert settings["CapDrop"] == ["ALL"]
    needed = {"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"}
    assert {name.removeprefix("CAP_") for name in settings["CapAdd"]} <= needed
    assert (settings["Init"], settings["PidsLimit"]) == (True, 2048)
    assert "nosuid" in settings["Tmpfs"]["/tmp"]


def test_no_key_or_other_part_of_the_host_reaches_the_container(egress, sandboxes):
    shell = sandboxes.shell(env=DEFAULT_KEYS | {"HOST_ONLY": "1", "OTHER_KEY": OTHER_KEY})
    variables, container = variables_in(shell), sandboxes.inspect()

    assert "hegress" in variables["ACME_KEY"]
    assert variables.keys().isdisjoint({"HOST_ONLY", "OTHER_KEY"})
    assert MARK not in str(container)
    mounts = [mount for mount in container["Mounts"] if mount["Type"] == "bind"]
    assert not any(mount["RW"] for mount in mounts)
    places = " ".join(mount["Destination"] for mount in mounts)
    assert shell.attempt(f"grep -rl -e {MARK[:-1]} -e 'PRIVATE KEY' {places}") == (1, "")


def test_every_runtime_is_pointed_at_the_proxy_and_the_ca(egress, public_roots, sandboxes):
    shell = sandboxes.shell()
    variables, ca = (
        variables_in(shell),
        next(egress.state.glob("sandboxes/*/ca.crt")).read_text().strip(),
    )

    assert variables["HERMES_EGRESS_PROXY"] == "1"
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        assert variables[name] == f"http://{LINK}:3128"
    assert "::1" in variables["NO_PROXY"].split(",")
    assert shell("cat /etc/ssl/certs/hermes-egress-ca.crt") == ca
    for path in {variables[name] for name in TRUST_VARIABLES}:
        assert ca in shell(f"cat {path}"), path
    assert int(shell("grep -c BEGIN $SSL_CERT_FILE")) > 50
    assert shell(f"env -i curl -sS -o /dev/null -w '%{{http_code}}' https://{DOCS}/") == "200"


def test_a_client_that_ignores_the_proxy_gets_the_same_policy(
    egress, sandboxes, upstream, plain_upstream
):
    egress.configure(allow=[DOCS, PLAIN])
    shell = sandboxes.shell()
    direct = "curl -sS --http1.1 --noproxy '*'"

    assert shell(f"getent hosts {DENIED}").split()[0] == LINK
    assert shell(status_of(flags="--noproxy '*'")) == "200"
    assert upstream.last_key == ACME_KEY
    shell(f"{direct} --fail http://{PLAIN}/page")
    assert plain_upstream.last.target == "/page"
    assert "host_not_allowed" in shell(f"{direct} https://{DENIED}/")
    assert "host_mismatch" in shell(f"{direct} https://{DOCS}/ -H 'Host: {API}'")
    assert len(upstream.requests) == 1


def test_a_token_works_only_through_its_own_sandboxs_link(egress, sandboxes, upstream):
    first, second = sandboxes.shell(), sandboxes.shell()
    proxy, stolen = egress.proxy(), first("echo $ACME_KEY")

    assert second(status_of(token=stolen)) == "401"
    assert second(status_of(token=proxy.tokens["ACME_KEY"])) == "401"
    assert proxy.get(f"https://{API}/", bearer(stolen)).refusal == (401, "token_invalid")
    assert upstream.requests == []

    assert [shell(status_of()) for shell in (first, second)] == ["200", "200"]
    names = {sandbox["name"] for sandbox in egress.status()["sandboxes"]}
    assert {record["sandbox"] for record in egress.audit(5) if record["status"] == 200} == names


def test_a_sandboxs_worker_stalls_or_dies_alone_and_is_replaced(egress, sandboxes):
    victim = sandboxes.shell()
    (sandbox,) = egress.status()["sandboxes"]
    bystander = sandboxes.shell()
    status = egress.status()
    workers = [*status["workers"], *(entry["worker"] for entry in status["sandboxes"])]
    assert len(set(workers)) == 3

    egress.harm_worker(sandbox["worker"], signal.SIGSTOP)
    assert bystander(status_of()) == "200"
    egress.kill_worker(sandbox["worker"])

    assert victim(status_of()) == "200"
    assert bystander(status_of()) == "200"


def test_a_request_made_while_the_daemon_is_down_waits_and_is_served(egress, sandboxes, upstream):
    shell = sandboxes.shell()
    egress("stop")

    shell.begin(status_of(flags="--verbose"))
    shell.expect("> CONNECT")
    egress("start")

    assert shell.result().output.endswith("200")
    assert upstream.last_key == ACME_KEY
    assert [sandbox["linked"] for sandbox in egress.status()["sandboxes"]] == [True]
    assert shell.leave() == 0
    assert sandboxes.leftovers() == []


def test_a_container_outlives_a_restart_and_a_killed_daemon(egress, sandboxes):
    shell = sandboxes.shell()

    egress("restart")
    assert shell(status_of()) == "200"

    os.kill(egress.status()["pid"], signal.SIGKILL)
    wait_for("the daemon's end", lambda: not egress.status()["running"])
    egress("start")
    assert shell(status_of()) == "200"


def test_allowing_and_rotating_apply_to_a_running_container(egress, sandboxes):
    shell = sandboxes.shell()
    (sandbox,) = egress.status()["sandboxes"]

    egress("allow", DENIED)
    assert shell(status_of(f"https://{DENIED}/", token="none")) == "200"

    done = egress("setup", "--rotate-tokens")
    assert sandbox["name"] in done.stdout + done.stderr
    assert shell(status_of()) == "401"


def test_variables_are_forwarded_but_secrets_only_as_tokens(sandboxes):
    host = {"COLOUR": "sea green", "ACME_KEY": ACME_KEY, "REMOTE": f"https://me:{ACME_KEY}@{API}/"}
    flags = ["-e", "COLOUR", "-e", "SIZE=9", "-e", "ACME_KEY", "-e", "REMOTE", "-e", "NEVER_SET"]
    flags += ["--expose", "DB_PASSWORD", "--expose", "OPENROUTER_API_KEY"]

    shell = sandboxes.shell(flags, env=DEFAULT_KEYS | host | {"DB_PASSWORD": "open sesame"})

    variables = variables_in(shell)
    assert (variables["COLOUR"], variables["SIZE"]) == ("sea green", "9")
    assert variables["DB_PASSWORD"] == "open sesame"
    assert "hegress" in variables["ACME_KEY"]
    assert "hegress" in variables["OPENROUTER_API_KEY"]
    assert variables["REMOTE"] == f"https://me:{variables['ACME_KEY']}@{API}/"
    assert "NEVER_SET" not in variables
    assert "NEVER_SET" in shell.errors

    arguments = "".join(visible_text(pid, "cmdline") for pid in family_of(shell.process.pid))
    assert "docker" in arguments
    for value in ("sea green", "open sesame", variables["ACME_KEY"], MARK):
        assert value not in arguments


def test_a_key_in_the_command_becomes_its_token(sandboxes):
    typed, token = sandboxes.run(f"echo {ACME_KEY} $ACME_KEY").stdout.split()

    assert typed == token


def test_an_unprotected_secret_is_refused_with_both_ways_on(sandboxes):
    done = sandboxes.run(
        "echo ran", ["-e", "DB_PASSWORD"], env={"DB_PASSWORD": OTHER_KEY}, code=125
    )

    assert "protect DB_PASSWORD" in done.stderr
    assert "--expose DB_PASSWORD" in done.stderr
    assert done.stdout == ""
    assert sandboxes.containers() == []


def test_a_state_folder_with_a_very_long_path_works(egress, sandboxes):
    egress.state = Path(egress.home, "a long name" * 12, "and, another" * 12)
    egress.environment["HERMES_EGRESS_HOME"] = str(egress.state)
    egress.configure()

    assert sandboxes.run(status_of()).stdout == "200"
