"""A copy of the project in a sandbox that can mount nothing of ours."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.backends import Nearby, on
from harness.clouds import CLOUDS
from harness.keys import ACME_KEY
from harness.launcher import CALL
from harness.project import EMAIL, NAME
from harness.waiting import wait_for

COPY = ["--copy", "."]


def left_there(errors: str) -> set[str]:
    """Takes away the folder that `run` has named, and returns the names that were in it."""
    folder = Path(re.search(r"its files are in (\S+)", errors)[1])
    names = {path.name for path in folder.rglob("*")}
    shutil.rmtree(folder)
    return names


@pytest.fixture
def far(configured, project):
    project.commit({"README": "one\n", "src/main.c": "int x;\n", ".gitignore": ".env\n*.log\n"})
    return Nearby(configured)


@on("ssh", "remote exec", "remote engine", *CLOUDS)
def test_the_project_goes_there_without_keys_and_its_changes_come_back(
    egress, backend, project, upstream
):
    project.commit({"README": "one\n", "old": "old\n", ".gitignore": ".env\n*.log\n"})
    project.write({".env": f"ACME_KEY={ACME_KEY}\n"})
    before = project.contents()

    done = backend.run(
        f"cat .env; . ./.env; {CALL}; echo two >>README; rm old; echo x >new.log;"
        "git commit -qam Work; git log -1 --format='%an <%ae>'; echo new >new; exit 3",
        COPY,
        code=3,
    )

    variable, author = done.stdout.splitlines()
    assert ("hegress" in variable, author) == (True, f"{NAME} <{EMAIL}>")
    assert upstream.last_key == ACME_KEY
    assert project.contents() == before
    assert "+two" in egress("diff").stdout
    egress("apply")
    assert project.git("status", "--short", "--ignored") == " M README\n D old\n?? new\n!! .env"
    assert (project / ".env").read_text() == f"ACME_KEY={ACME_KEY}\n"
    wait_for("the clean-up", lambda: backend.leftovers() == [])


@on("ssh", "remote exec", "modal")
def test_an_agent_works_there_and_finds_its_home_and_its_work_again(egress, backend, project):
    project.commit({"README": "one\n"})
    agents = {"shell": {"command": ["sh", "-c"], "keys": ["ACME_KEY"]}}
    egress.configure(agents=agents, sandbox=getattr(backend, "settings", {}))

    egress(
        "agent", "shell", *backend.flags, "--", f"{CALL} && echo kept >~/note && echo two >>README"
    )
    again = egress("agent", "shell", *backend.flags, "--", "cat ~/note README")

    assert again.stdout == "kept\none\ntwo\n"
    assert "+two" in egress("diff").stdout


def test_every_kind_of_change_comes_back(egress, far, project):
    blob = os.urandom(300_000)
    project.commit({"becomes-folder": "", "becomes-file/a": "", "blob": blob, "same-size": "aa"})
    script = """
        rm -r becomes-*; mkdir becomes-folder; echo 1 >becomes-folder/a; echo 2 >becomes-file
        mv blob 'odd\n"name'; chmod +x README; ln -s /etc/passwd link; printf bb >same-size
        mv src lib; : >empty; mkfifo pipe"""

    far.run(script, COPY)
    egress("apply")

    assert project.contents() == {
        b"/.gitignore": (0, b".env\n*.log\n"),
        b"/README": (0o100, b"one\n"),
        b"/becomes-folder/a": (0, b"1\n"),
        b"/becomes-file": (0, b"2\n"),
        b'/odd\n"name': (0, blob),
        b"/link": ("link", project.path / "/etc/passwd"),
        b"/same-size": (0, b"bb"),
        b"/lib/main.c": (0, b"int x;\n"),
        b"/empty": (0, b""),
    }


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "timeout"])
def test_the_changes_of_an_interrupted_command_come_back(egress, far, ending):
    script = "echo two >>README; echo ready; for i in $(seq 600); do sleep 0.1; done"
    flags = [*COPY, *(["--timeout", "2s"] if ending == "timeout" else [])]
    run = egress.spawn(*far.arguments("sh", "-c", script, flags=flags))
    run.expect("ready")

    if ending != "timeout":
        run.process.send_signal(ending)

    assert run.wait() == (124 if ending == "timeout" else 128 + ending)
    assert "+two" in egress("diff").stdout


def test_a_sandbox_that_is_lost_has_sent_its_earlier_changes(egress, far, project):
    shell = far.shell(COPY)
    shell("echo two >>README")
    wait_for("a round", lambda: "two" in (project.copies[0] / "README").read_text())

    shell.type("kill -9 $PPID\n")

    assert shell.wait() == 125
    assert "the copy has the earlier ones" in shell.errors
    assert "README" in left_there(shell.errors)
    assert "+two" in egress("diff").stdout


@pytest.mark.parametrize(
    ("limit", "script"),
    [
        ({"returned_bytes": "1MiB"}, "head -c 2000000 /dev/zero >large"),
        ({"returned_files": 100}, "seq -f z%g 200 | xargs touch"),
    ],
)
def test_what_is_past_a_limit_is_named_and_the_rest_comes_back(egress, far, limit, script):
    egress.configure(limits=limit)

    done = far.run(f"echo two >>README; {script}", COPY, code=125)

    assert f"limits.{next(iter(limit))}" in done.stderr
    assert {"large", "z200"} & left_there(done.stderr)
    assert "+two" in egress("diff").stdout


def test_a_new_ignored_file_stays_there_however_large(egress, far, project):
    egress.configure(limits={"returned_bytes": "1MiB"})

    far.run("head -c 2000000 /dev/zero >large.log; echo two >>README", COPY)

    assert not (project.copies[0] / "large.log").exists()


def await_round(project, name: str) -> None:
    wait_for("a round", (project.copies[0] / name).exists)


def test_an_ignored_folder_and_the_home_use_up_none_of_the_copys_room(egress, far, project):
    project.commit({".gitignore": ".venv/\n"})
    project.write({".venv/old": ""})
    agents = {"shell": {"command": ["sh", "-c"], "keys": ["ACME_KEY"]}}
    egress.configure(limits={"returned_files": 100}, agents=agents)
    script = """mkdir ~/.cache; rm .venv/old; seq -f ~/h%g 90 | xargs touch
        for place in .venv ~/.cache; do seq -f $place/z%g 200 | xargs touch; done
        seq -f src/n%g 90 | xargs touch"""

    egress("agent", "shell", *far.flags, "--", script)

    assert len(list(project.copies[0].glob("src/n*"))) == 90
    assert [path.name for path in project.copies[0].glob(".venv/*")] == ["old"]


def test_a_change_that_found_no_room_is_sent_again_at_the_end(egress, far, project):
    egress.configure(limits={"returned_files": 100})
    shell = far.shell(COPY)
    shell("mkdir a; seq -f a/z%g 200 | xargs touch; echo work >src/new.c; sleep 2")
    await_round(project, "a/z1")
    shell(
        'echo two >README; until [ -n "$(find README -mmin +0.06)" ]; do sleep 0.2; done; rm -r a'
    )

    assert shell.leave() == 0
    assert (project.copies[0] / "src/new.c").read_text() == "work\n"


def test_a_folder_that_cannot_be_read_holds_back_no_deletion_elsewhere(egress, far, project):
    deep = "x" * 200
    shell = far.shell(COPY)
    shell(f"rm README; mkdir -p {'/'.join([deep] * 21)}; touch z")
    await_round(project, "z")
    shell(f"rm -r {deep}")

    assert shell.leave() == 0
    assert sorted(path.name for path in project.copies[0].iterdir()) == [
        ".git",
        ".gitignore",
        "src",
        "z",
    ]


def test_a_link_that_is_lost_during_a_move_leaves_the_files_somewhere(egress, far, project):
    shell = far.shell(COPY)
    helper = int(shell("echo $PPID"))
    shell("echo two >README; truncate -s 1G big; mv src lib")
    await_round(project, ".hermes-egress-incoming")

    os.kill(helper, signal.SIGKILL)

    assert shell.wait() == 125
    assert "lib" in left_there(shell.errors)
    assert list(project.copies[0].glob("*/main.c"))
