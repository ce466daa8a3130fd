"""The main job, as a user who is not root: a container calls OpenRouter and never holds the key."""

import os
import pwd
import shutil

import pytest

from harness.egress import BINARY, PROGRAMS
from harness.installing import make
from harness.keys import OPENROUTER_KEY, bearer
from provider import GREETING

SCRIPT = (
    "echo $OPENROUTER_API_KEY; "
    'curl https://openrouter.ai/api/v1/key -H "Authorization: Bearer $OPENROUTER_API_KEY"'
)


@pytest.fixture
def user(egress, as_user):
    """The uid that runs the program: the tester's own, or `nobody` in the engine's group."""
    if not as_user:
        return os.geteuid()
    nobody = pwd.getpwnam("nobody")
    for program in PROGRAMS:
        shutil.copy(program, egress.home)
    os.chown(egress.home, nobody.pw_uid, nobody.pw_gid)
    egress.program = [*as_user, str(egress.home / BINARY.name)]
    return nobody.pw_uid


def test_a_container_prints_a_token_and_the_provider_receives_the_key(
    egress, sandboxes, upstream, user
):
    egress.environment["OPENROUTER_API_KEY"] = OPENROUTER_KEY

    egress("setup")
    egress.pin(sandbox={"docker_image": sandboxes.image})
    egress("start")
    done = egress("run", "--", "sh", "-c", SCRIPT)

    token, answer = done.stdout.split("\n", 1)
    assert token.startswith("sk-or-v1-hegress")
    assert answer == GREETING.decode()
    assert "OPENROUTER_API_KEY" in done.stderr
    assert (upstream.last.target, upstream.last_key) == ("/api/v1/key", OPENROUTER_KEY)
    assert (egress.state / "audit.log").stat().st_uid == user != 0

    proxy = egress.proxy()
    egress("setup", "--rotate-tokens")

    old = bearer(proxy.tokens["OPENROUTER_API_KEY"])
    assert proxy.get("https://openrouter.ai/", old).refusal == (401, "token_invalid")
    assert egress("run", "--", "sh", "-c", SCRIPT).stdout.endswith(GREETING.decode())
    assert sandboxes.leftovers() == []


def test_the_installed_program_finds_its_helper(configured, sandboxes, tmp_path):
    make("install", "PREFIX=/opt/acme", f"DESTDIR={tmp_path}")
    prefix = tmp_path / "opt/acme"
    configured.program = [str(prefix / "bin/hermes-egress")]

    assert "hegress" in sandboxes.run("echo $ACME_KEY").stdout
    assert all((prefix / "libexec/hermes-egress" / each.name).is_file() for each in PROGRAMS[1:])
