"""The README's commands as they are written, from a fresh clone, as a user who is not root."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.egress import REPOSITORY
from harness.keys import OPENROUTER_KEY
from harness.manual import readme_block
from provider import GREETING


def publish(folder: Path) -> None:
    """A repository of the tracked files as they are now, so that one not yet added is missed."""
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@acme.test"]
    for name in subprocess.check_output([*git, "ls-files"], cwd=REPOSITORY, text=True).splitlines():
        if (REPOSITORY / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        subprocess.run([*git, *step], cwd=folder, check=True, capture_output=True)


@pytest.mark.heavy
@pytest.mark.timeout(300)
def test_from_a_clone_to_a_protected_hermes(egress, sandboxes, upstream, as_user):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    home = egress.home
    publish(home / "origin")
    egress.configure(credentials=None, allow=None, sandbox={"docker_image": sandboxes.image})
    if as_user:
        subprocess.run(["chown", "-R", "nobody:", home], check=True)
    egress.environment["PATH"] = f"{home}/.local/bin:{os.environ['PATH']}"

    def shell(script: str) -> str:
        command = [*as_user, "sh", "-ec", script]
        options = {"env": egress.environment | {"CFLAGS": "-O0"}, "cwd": home, "input": ""}
        done = subprocess.run(command, **options, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shell(f"git clone file://{home}/origin clone; cd clone\n" + readme_block("install PREFIX"))
    (home / "clone").rename(home / "moved")
    egress.program = [*as_user, str(home / ".local/bin/hermes-egress")]
    first_use = readme_block("export OPENROUTER_API_KEY").replace("sk-or-v1-...", OPENROUTER_KEY)
    output = shell(first_use + readme_block("hermes enable").replace("enable", "enable --yes", 1))

    assert "sk-or-v1-hegress" in output
    assert GREETING.decode() in output
    assert OPENROUTER_KEY not in output
    assert (upstream.last.target, upstream.last_key) == ("/api/v1/key", OPENROUTER_KEY)
    assert (egress.state / "audit.log").stat().st_uid != 0
    assert f"{home}/.local/bin/hermes-egress-docker" in egress.dotenv.read_text()

    shell("hermes-egress hermes disable; hermes-egress stop")
    shell("make -C moved uninstall PREFIX=~/.local")
    egress.program[-1] = str(home / "moved/build/hermes-egress")

    assert [path for path in (home / ".local").rglob("*") if not path.is_dir()] == []
