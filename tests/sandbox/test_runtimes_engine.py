"""Which client runs a sandbox: HERMES_DOCKER_BINARY, `sandbox.engine`, or the one on PATH."""

import shutil
import subprocess

import pytest

from harness.egress import BINARY, DEFAULT_KEYS

pytestmark = pytest.mark.launching

VARIABLE = "HERMES_DOCKER_BINARY"


@pytest.fixture
def client(configured):
    """Makes a client that passes each call to Docker, and gives its name to the containers."""

    def make(name: str) -> str:
        path = configured.home / "clients" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            f'#!/bin/sh\necho "$1" >>"$0.calls"\n'
            f'[ "$1" = run ] && shift && set -- run -e CLIENT={name} "$@"\n'
            f'exec {shutil.which("docker")} "$@"\n'
        )
        path.chmod(0o755)
        return str(path)

    return make


def client_used(sandboxes, flags=(), **env) -> str:
    return sandboxes.run("echo $CLIENT", flags, env=env).stdout.strip()


def test_the_config_comes_before_hermes_dotenv_and_that_before_the_shell(egress, sandboxes, client):
    shell = {VARIABLE: client("shell")}
    assert client_used(sandboxes, **shell) == "shell"

    egress.write_keys(**DEFAULT_KEYS, **{VARIABLE: client("dotenv")})
    assert client_used(sandboxes, **shell) == "dotenv"

    egress.configure(sandbox={"engine": client("config")})
    assert client_used(sandboxes, **shell) == "config"


def test_the_podman_backend_takes_a_named_podman_over_a_named_docker(egress, sandboxes, client):
    egress.configure(sandbox={"engine": client("docker")})

    used = client_used(sandboxes, ["--backend", "podman"], **{VARIABLE: client("podman-5")})

    assert used == "podman-5"


def test_our_own_wrapper_is_not_taken_for_the_engine(configured, sandboxes):
    wrapper = {VARIABLE: str(BINARY.with_name("hermes-egress-docker"))}

    assert "hegress" in sandboxes.run("echo $ACME_KEY", env=wrapper).stdout


def test_a_client_that_cannot_run_is_named_and_nothing_takes_its_place(configured, sandboxes):
    missing = str(configured.home / "missing")

    done = sandboxes.run("echo ran", env={VARIABLE: missing}, code=125)

    assert f"{VARIABLE} names {missing}" in done.stderr
    assert done.stdout == ""


def test_the_engine_is_asked_what_it_is_again_after_a_change_of_context(
    egress, sandboxes, client, engine
):
    del egress.environment["DOCKER_HOST"]
    egress.environment[VARIABLE] = client("docker")
    docker = [shutil.which("docker"), "context"]
    for context in ("first", "second"):
        for words in (["create", context, f"--docker=host={engine}"], ["use", context]):
            subprocess.run([*docker, *words], env=egress.environment, check=True)
        sandboxes.run("true")

    assert (egress.home / "clients/docker.calls").read_text().split().count("info") == 2
