"""`doctor`, on sound installations and on broken ones."""

import json
import re
import shutil
import signal

import pytest

from harness.backends import hide_engines
from harness.containers import docker
from harness.egress import BINARY
from harness.hermes import running_as
from harness.waiting import wait_for

PROOF = [
    "a sandbox starts, and its link comes up",
    "no key is in reach inside",
    "it has no interface but loopback",
    "a host that is not allowed is denied",
    "a call's token is swapped for the key",
    "a key that the provider echoes is masked",
]
ABSENT = "absent.test/image"


def passed(output: str) -> list[str]:
    return re.findall(r"^ok +(.*)", output, re.MULTILINE)


def failed(output: str) -> dict[str, str]:
    return dict(re.findall(r"^FAIL +(.*)\n +(.*)", output, re.MULTILINE))


def trials(egress) -> list:
    return list(egress.state.glob("hermes-egress-doctor-*"))


def script(path, text: str) -> str:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def diagnose(egress):
    """Without an engine, since these faults lie elsewhere."""
    engine = script(egress.home / "engine", "echo it is down >&2; exit 1")
    egress.serve(sandbox={"engine": engine})
    return lambda: failed(egress("doctor", code=1).stdout)


def test_json_has_the_same_findings(egress, diagnose):
    findings = json.loads(egress("doctor", "--json", code=1).stdout)

    faults = {entry["what"]: entry["problem"] for entry in findings if entry["result"] == "FAIL"}
    assert faults == diagnose()
    assert {"result": "ok", "what": "the daemon serves", "problem": None} in findings


def test_it_proves_the_boundary_and_changes_nothing(egress, sandboxes, upstream):
    egress.serve()
    egress("hermes", "enable", "--yes")
    sandboxes.run("true")  # the first sandbox notes what the engine can do
    pid, files = egress.status()["pid"], set(egress.snapshot())

    output = egress("doctor", "--image", sandboxes.image).stdout

    assert passed(output)[-len(PROOF) :] == PROOF
    assert "Hermes' containers go through the proxy" in passed(output)
    assert "a sandbox starts with your settings, and holds none of your keys" in passed(output)
    assert (egress.status()["pid"], set(egress.snapshot())) == (pid, files)
    assert sandboxes.leftovers() + trials(egress) + upstream.requests == []


def test_it_needs_no_image_and_no_daemon_and_leaves_neither(configured, sandboxes):
    configured.configure(sandbox={"docker_image": ABSENT})
    doctor = configured.spawn("doctor")

    assert doctor.wait() == 0, doctor.transcript
    assert passed(doctor.output)[-len(PROOF) :] == PROOF
    assert docker("images", "-q", f"localhost/hermes-egress-doctor:{doctor.process.pid}") == ""
    assert not configured.status()["running"]


def test_when_interrupted_it_leaves_nothing_and_spares_the_users_daemon(egress, sandboxes):
    egress.serve(sandbox={"docker_image": ABSENT})
    doctor = egress.spawn("doctor")
    image = f"localhost/hermes-egress-doctor:{doctor.process.pid}"
    doctor.expect("holds none of your keys")
    wait_for("the trial", lambda: list(egress.state.glob("hermes-egress-doctor-*/sandboxes/*")))

    doctor.process.send_signal(signal.SIGKILL)

    wait_for("the trial to go", lambda: not trials(egress) and not sandboxes.containers())
    wait_for("its image to go", lambda: not docker("images", "-q", image))
    assert egress.status()["running"]


def test_before_setup_it_proves_the_boundary_and_sets_nothing_up(egress, sandboxes):
    output = egress("doctor", "--image", sandboxes.image, code=None).stdout

    assert passed(output)[-len(PROOF) :] == PROOF
    assert "hermes-egress setup" in output
    assert not egress.config.exists()


def test_without_an_engine_it_proves_the_boundary_of_bubblewrap(egress):
    egress.serve()
    hide_engines(egress)

    output = egress("doctor").stdout

    assert "made with bubblewrap" in output
    assert passed(output)[-len(PROOF) :] == PROOF
    egress.configure(sandbox={"backend": "ssh", "ssh_host": "far.test"})
    assert "no boundary is tried" in egress("doctor").stdout


@pytest.mark.heavy
def test_it_proves_the_stream_link_where_that_is_forced(configured, sandboxes):
    log = configured.home / "engine.log"
    engine = script(configured.home / "engine", f'echo "$*" >>{log}; exec docker "$@"')
    configured.configure(sandbox={"link": "stream", "engine": engine, "docker_image": ABSENT})

    output = configured("doctor").stdout

    assert passed(output)[-len(PROOF) :] == PROOF
    assert "helper carry" in log.read_text()
    assert "left behind" not in output


def test_it_pulls_nothing(configured, sandboxes):
    output = configured("doctor", "--image", ABSENT, code=1).stdout

    assert f"pull {ABSENT}" in failed(output)["the image is here"]


def test_an_engine_that_starts_nothing_fails_the_proof_in_its_own_words(configured, sandboxes):
    text = '[ "$1" = run ] && { echo no runtime >&2; exit 125; }\nexec docker "$@"'
    configured.configure(sandbox={"engine": script(configured.home / "engine", text)})

    output = configured("doctor", "--image", sandboxes.image, code=1).stdout

    assert list(failed(output)) == PROOF[:1]
    assert "no runtime" in output
    assert trials(configured) == []


def test_faults_of_the_installation_are_named_with_their_fixes(egress, diagnose):
    egress.write_keys()
    egress.state.chmod(0o755)
    failures = diagnose()

    assert "Start it" in failures["a container engine answers"]
    assert "OPENROUTER_API_KEY" in failures["the config is valid, and its keys can be read"]
    assert f"chmod 700 {egress.state}" in failures["the state folder is private"]


@pytest.mark.parametrize(
    ("name", "check"), [("ca.key", "the CA is valid"), ("tokens.json", "the tokens can be read")]
)
def test_a_damaged_state_file_is_named(egress, diagnose, name, check):
    (egress.state / name).write_text("damaged")

    assert name in diagnose()[check]


def test_a_missing_helper_and_bridge_are_named(configured):
    with running_as(configured, shutil.copy(BINARY, configured.home)):
        output = configured("doctor", code=1).stdout

    assert "make install" in failed(output)["the helper is installed"]
    assert "make install" in failed(output)["the bridge is installed"]


def test_each_way_for_hermes_to_miss_the_proxy_is_named(egress, diagnose):
    egress("hermes", "enable", "--yes")
    settings = egress.dotenv.with_name("config.yaml")
    check = "Hermes' containers go through the proxy"
    assert check not in diagnose()

    egress.dotenv.write_text(egress.dotenv.read_text() + "TERMINAL_ENV=local\n")
    assert re.search("TERMINAL_ENV.*hermes enable", diagnose()[check])
    settings.write_text("terminal: {backend: docker}\nproxy: {enabled: true}\n")
    assert re.search("built-in proxy.*hermes enable", diagnose()[check])
    settings.write_text("terminal: {backend: local}\n")
    assert re.search("in Docker.*hermes enable", diagnose()[check])
    egress.write_keys(HERMES_DOCKER_BINARY="/absent/hermes-egress-docker")
    assert re.search("cannot run the wrapper.*hermes enable", diagnose()[check])
    settings.write_text("terminal: [\n")
    assert "config.yaml" in diagnose()["Hermes' settings can be read"]
