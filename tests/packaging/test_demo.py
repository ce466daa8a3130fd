"""`make demo` shows the real flow, on Docker, on bubblewrap, and without either."""

import re
import shutil
import subprocess
import sys

import pytest

from harness.egress import BINARY, REPOSITORY, SANITIZER_REPORT, clean_environment
from harness.keys import MARK, OPENROUTER_KEY


@pytest.mark.parametrize(
    "backend", ["docker", "bwrap", pytest.param("local", marks=pytest.mark.heavy)]
)
def test_the_demo_shows_each_step_and_leaves_nothing_behind(request, home, tmp_path, backend):
    no_engine = f"unix://{home}/no-engine.sock"
    environment = clean_environment(home) | {
        "DOCKER_HOST": request.getfixturevalue("engine") if backend == "docker" else no_engine,
        "OPENROUTER_API_KEY": OPENROUTER_KEY,  # the user's own, which the demo must leave alone
        "TMPDIR": str(home),
    }
    if backend == "local":
        (tmp_path / "bwrap").symlink_to(shutil.which("false"))
        environment["PATH"] = f"{tmp_path}:{environment['PATH']}"

    command = [sys.executable, REPOSITORY / "demo/demo.py", BINARY]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    (key,) = re.findall(r"made-up key is (\S+)", done.stdout)
    steps = [
        f"run --backend {backend}",
        "The sandbox held: +sk-or-v1-hegress",
        f"The provider received: Bearer {key}",
        '"This".*"word."',
        "host_not_allowed",
        "The old token.* gets 401.*The new token.* gets 200",
    ]
    assert re.search(".*".join(steps), done.stdout, re.DOTALL), done.stdout
    assert MARK not in done.stdout
    assert not SANITIZER_REPORT.search(done.stdout)
    assert list(home.iterdir()) == []
