"""A large repository goes up and comes down again, with a token as the password."""

import random
import shutil
import subprocess

from harness.git_server import GitServer
from harness.keys import ACME_KEY, basic
from harness.upstream import API

SIZE = 150_000_000


def test_git_pushes_and_clones_150_mb(egress, token, upstream, tmp_path):
    upstream.routes["/project.git"] = GitServer(tmp_path, basic("git", ACME_KEY))
    environment = egress.client_environment()
    url = f"https://git:{token}@{API}/project.git"

    def git(*arguments: str) -> str:
        settings = ["user.name=A", "user.email=a@acme.test", *GitServer.SPEEDY]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        return subprocess.check_output(command, env=environment, cwd=egress.home, text=True)

    git("clone", "--quiet", url, "first")
    (egress.home / "first/large").write_bytes(random.randbytes(SIZE // 100) * 100)
    git("-C", "first", "add", "large")
    git("-C", "first", "commit", "--quiet", "-m", "Add a large file")
    git("-C", "first", "push", "--quiet", "origin", "HEAD:large")
    git("clone", "--quiet", "--bare", url, "second")

    # git has hashed every object that it received, so equal names mean equal bytes.
    assert git("-C", "second", "rev-parse", "large") == git("-C", "first", "rev-parse", "HEAD")
    records = egress.audit(len(upstream.requests))
    assert max(record["bytes_up"] for record in records) > SIZE
    assert max(record["bytes_down"] for record in records) > SIZE
    shutil.rmtree(tmp_path / "project.git")  # pytest keeps its folders for a while
