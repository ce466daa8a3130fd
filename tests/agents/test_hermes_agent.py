"""The Docker environment class of the real hermes-agent, after `hermes enable`."""

import json
from functools import partial

import pytest

from harness.containers import docker
from harness.hermes import CALL, VENV, Hermes, Wrapper, bash_image
from harness.keys import ACME_KEY, MARK, OTHER_KEY
from harness.upstream import API, DENIED

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(
        not (VENV / "requirements.txt").exists(),
        reason="hermes-agent is not installed: scripts/venv.sh hermes, with Python 3.11 to 3.13",
    ),
]


@pytest.fixture
def wrapper(configured, sandboxes, images):
    configured("hermes", "enable", "--yes")
    return Wrapper(configured, images("bash", bash_image))


@pytest.fixture
def start_hermes(egress, wrapper):
    return partial(Hermes.start, egress, wrapper.image)


def test_hermes_gets_tokens_and_the_link_and_keeps_its_files(
    egress, sandboxes, wrapper, start_hermes, upstream
):
    assert not egress.status()["running"]
    hermes = start_hermes(
        persistent_filesystem=True,
        run_as_host_user=True,
        forward_env=["ACME_KEY"],
        env={"SERVICE": f"key {ACME_KEY}", "COLOUR": "green"},
    )

    assert hermes("ls /sys/class/net") == "lo"
    assert hermes("echo $HERMES_EGRESS_PROXY $COLOUR") == "1 green"
    assert hermes("echo $SERVICE") == "key " + hermes("echo $ACME_KEY")
    assert hermes(CALL) == "200"
    assert upstream.last_key == ACME_KEY
    assert "host_not_allowed" in hermes(f"curl -sS https://{DENIED}/")
    assert MARK not in hermes("env; cat /tmp/hermes-snap-*") + json.dumps(sandboxes.inspect())
    assert [(each["kind"], each["state"]) for each in wrapper.listed()] == [("hermes", "running")]

    hermes("cat > /workspace/note", stdin_data="kept")
    egress("sandbox", "rm", wrapper.listed()[0]["name"])
    assert sandboxes.leftovers() == []
    assert hermes(f"cat /workspace/note; {CALL}") == "kept200"


def test_a_running_hermes_takes_up_rotated_tokens_and_outlasts_the_daemon(egress, start_hermes):
    hermes = start_hermes(forward_env=["ACME_KEY"])
    old = hermes("export OPENROUTER_API_KEY=mine; echo $ACME_KEY")

    egress("setup", "--rotate-tokens", "--yes")

    assert hermes(CALL) == "200"
    assert hermes(f"(ACME_KEY={old}; {CALL})") == "401"
    assert hermes("echo $OPENROUTER_API_KEY") == "mine"
    egress("stop")
    assert hermes(CALL) == "200"


def test_a_second_hermes_reuses_our_container_and_none_made_without_the_wrapper(
    egress, wrapper, start_hermes
):
    labels = ["hermes-agent=1", f"hermes-task-id={egress.home.name}", "hermes-profile=default"]
    foreign = wrapper.bypass(*(f"--label={label}" for label in labels))
    first = start_hermes()
    assert not foreign.startswith(first.container)
    first("echo shared > /var/note")
    docker("kill", first.container)

    second = start_hermes()

    assert first.container.startswith(second.container)
    assert second(f"cat /var/note; {CALL}") == "shared\n200"


def test_without_network_hermes_gets_an_air_gap_and_not_the_linked_container(
    sandboxes, wrapper, start_hermes, upstream
):
    linked = start_hermes()
    hermes = start_hermes(network=False, forward_env=["ACME_KEY"])

    assert not linked.container.startswith(hermes.container)
    assert sandboxes.containers() == [hermes.container]
    assert hermes('echo "[$ACME_KEY$HTTPS_PROXY]"') == "[]"
    assert hermes.attempt(CALL).code != 0
    assert upstream.requests == []
    assert wrapper.linked() == []
    assert hermes.container.startswith(start_hermes(network=False).container)


def test_an_unprotected_secret_stays_out_and_doctor_says_what_hermes_did_not(
    egress, wrapper, start_hermes
):
    egress.environment["DB_PASSWORD"] = OTHER_KEY
    hermes = start_hermes(forward_env=["DB_PASSWORD"])

    assert hermes('echo "[$DB_PASSWORD]"') == "[]"
    assert "hermes-egress protect DB_PASSWORD" in egress("doctor", "--image", wrapper.image).stdout


def test_with_a_skills_secret_left_out_the_rest_of_the_session_works(
    egress, start_hermes, upstream
):
    settings = egress.dotenv.with_name("config.yaml")
    settings.write_text("terminal: {backend: docker, env_passthrough: [NOTES_API_KEY, COLOUR]}\n")
    egress.dotenv.write_text(egress.dotenv.read_text() + f"NOTES_API_KEY={OTHER_KEY}\nCOLOUR=red\n")
    hermes = start_hermes()

    hermes("export KEPT=yes")
    assert hermes('echo "[$NOTES_API_KEY] $COLOUR $KEPT"') == "[] red yes"

    egress("protect", "NOTES_API_KEY", API)
    assert hermes(CALL.replace("ACME_KEY", "NOTES_API_KEY")) == "200"
    assert upstream.last_key == OTHER_KEY
