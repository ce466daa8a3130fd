"""`run --name` keeps one container, and `sandbox` looks after it."""

import fcntl
import signal
from pathlib import Path

import pytest

from harness.containers import docker
from harness.keys import ACME_KEY, MARK
from harness.launcher import CALL, NAMED, become_ordinary_user, listed, refusal
from harness.waiting import wait_for

pytestmark = pytest.mark.launching

WRITE = "for f in /workspace /root /etc; do echo kept > $f/note; done"
READ = "grep -l kept /workspace/note /root/note /etc/note 2>/dev/null; true"


def notes_on_the_host(egress) -> set[str]:
    return {file.parent.name for file in egress.home.rglob("note")}


def test_an_unnamed_sandbox_keeps_no_file(egress, launcher):
    launcher.run(WRITE)

    assert launcher.run(READ).stdout == ""
    assert notes_on_the_host(egress) == set()


def test_runs_share_processes_and_only_two_folders_outlast_the_container(egress, launcher):
    pid = launcher.run(f"{WRITE}; sleep 60 >/dev/null 2>&1 & echo $!", NAMED).stdout.strip()

    done = launcher.run(f"cat /proc/{pid}/comm -; echo oops >&2; exit 7", NAMED, stdin="in", code=7)
    assert done.stdout == "sleep\nin"
    assert "oops" in done.stderr
    assert notes_on_the_host(egress) == {"workspace", "home"}
    assert egress("sandbox", "ls").stdout.splitlines()[1].split()[:3] == [
        *("dev", "running", "persistent")
    ]

    egress("sandbox", "rm", "--if-idle", "dev")
    assert "dev" in listed(egress)
    egress("sandbox", "rm", "dev")
    assert launcher.leftovers() == []
    assert launcher.run(READ, NAMED).stdout.split() == ["/workspace/note", "/root/note"]


def test_an_ephemeral_one_stays_while_in_use_and_goes_when_idle(egress, launcher):
    egress.configure(sandbox={"container_persistent": False, "lifetime_seconds": 1})
    busy = launcher.shell(NAMED)
    busy(WRITE)
    launcher.run(WRITE, ["--name", "idle"])

    wait_for("the idle one's removal", lambda: "idle" not in listed(egress))

    assert len(busy(READ).split()) == 3
    assert {"/workspace", "/root"} <= launcher.inspect()["HostConfig"]["Tmpfs"].keys()
    assert notes_on_the_host(egress) == set()
    assert busy.leave() == 0
    wait_for("the other's removal", lambda: launcher.leftovers() == [])


def test_flags_make_it_ephemeral_and_set_its_lifetime(egress, launcher):
    launcher.run(WRITE, [*NAMED, "--ephemeral", "--lifetime", "1"])

    assert notes_on_the_host(egress) == set()
    wait_for("its removal", lambda: launcher.leftovers() == [])


def test_an_ordinary_user_can_stop_it_and_purge_what_its_root_wrote(egress, launcher):
    become_ordinary_user(egress)
    launcher.run(f"{WRITE}; mkdir -m 700 /root/private; echo > /root/private/file", NAMED)
    data = Path(listed(egress)["dev"]["data"])
    assert (data / "home/private").stat().st_uid == 0

    egress("sandbox", "stop", "dev")
    assert listed(egress)["dev"]["state"] == "stopped"
    assert egress.status()["sandboxes"] == []
    assert len(launcher.run(f"set -e; {CALL}; {READ}", NAMED).stdout.split()) == 3

    egress("sandbox", "rm", "--purge", "dev")
    assert not data.exists()
    assert launcher.leftovers() == []
    assert "no sandbox named dev" in egress("sandbox", "stop", "dev", code=1).stderr


def test_it_outlasts_restarts_and_its_next_command_gets_rotated_tokens(egress, launcher, upstream):
    script = f"{CALL} && echo $ACME_KEY"
    token = launcher.run(script, NAMED).stdout
    (container,) = launcher.containers()

    egress("stop")
    assert launcher.run(script, NAMED).stdout == token
    docker("restart", container)
    assert launcher.run(script, NAMED).stdout == token
    egress("setup", "--rotate-tokens")
    assert launcher.run(script, NAMED).stdout != token

    assert upstream.last_key == ACME_KEY
    assert launcher.containers() == [container]


def test_a_change_to_what_it_was_made_with_is_refused(egress, launcher, small_image):
    egress.configure(sandbox={"docker_extra_args": ["--label", f"note={ACME_KEY}"]})
    (egress.home / "data").mkdir()
    launcher.run("true", NAMED)
    before = egress.snapshot()
    assert MARK not in str(launcher.inspect())

    changes = {
        "image": ["--image", small_image],
        "mounts": ["-v", "./data:/data"],
        "limits": ["--memory", "99"],
        "network": ["--no-network"],
        "persistence": ["--ephemeral"],
    }
    for what, flags in changes.items():
        said = refusal(launcher, NAMED + flags)
        assert f"the {what} of" in said
        assert "sandbox rm dev" in said
    assert egress.snapshot() == before
    egress.configure()
    assert "the extra arguments of" in refusal(launcher, NAMED)


def test_its_first_folder_is_made_if_it_is_missing(launcher):
    assert launcher.run("pwd", [*NAMED, "-w", "new"]).stdout == "/workspace/new\n"
    assert launcher.run("pwd", NAMED).stdout == "/workspace\n"


def test_one_that_cannot_be_made_leaves_nothing(egress, launcher):
    egress.configure(sandbox={"docker_extra_args": ["--shm-size=much"]})

    assert "cannot make the sandbox dev" in refusal(launcher, NAMED)
    assert launcher.leftovers() == []
    assert list(egress.state.rglob("dev")) == []


def test_first_runs_at_once_get_the_same_container(egress, launcher):
    arguments = launcher.arguments("sh", "-c", f"{CALL} && cat /etc/hostname", flags=NAMED)

    runs = [egress.spawn(*arguments) for _ in range(3)]

    assert [run.wait() for run in runs] == [0, 0, 0], [run.transcript for run in runs]
    assert {run.output.strip() for run in runs} == {launcher.inspect()["Config"]["Hostname"]}


def test_a_run_that_waited_for_a_removal_makes_it_anew(egress, launcher):
    def waits_for_a_lock(program):
        lines = Path("/proc/locks").read_text().splitlines()
        return any("->" in line and f" {program.process.pid} " in line for line in lines)

    launcher.run("true", NAMED)
    (old,) = launcher.containers()
    with (egress.state / "sandboxes/dev/setup.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        removal = egress.spawn("sandbox", "rm", "dev")
        wait_for("rm to wait", lambda: waits_for_a_lock(removal))
        run = egress.spawn(*launcher.arguments("sh", "-c", CALL, flags=NAMED))
        wait_for("run to wait", lambda: waits_for_a_lock(run))
        run.process.send_signal(signal.SIGSTOP)
        wait_for("run to stand back", lambda: not waits_for_a_lock(run))
    assert removal.wait() == 0
    run.process.send_signal(signal.SIGCONT)

    assert run.wait() == 0, run.transcript
    assert launcher.inspect()["Id"] != old


def test_signals_and_time_limits_reach_one_command_even_with_no_environment(egress, launcher):
    bystander = launcher.shell(NAMED)

    def start(script, flags=()):
        command = ("env", "-i", "/bin/sh", "-c", f"{script}; while :; do /bin/sleep 0.05; done")
        return egress.spawn(*launcher.arguments(*command, flags=[*NAMED, *flags]))

    run = start("trap 'exit 9' TERM; echo ready")
    run.expect("ready")
    run.process.terminate()
    assert run.wait() == 9

    assert start("true", ["--timeout", "1"]).wait() == 124

    run = start("echo $$")
    pid = run.expect(r"\d+").group()
    run.process.kill()
    wait_for("the command's end", lambda: bystander.attempt(f"test -e /proc/{pid}").code == 1)

    launcher.run("kill -KILL $$", NAMED, code=137)
    egress(*launcher.arguments("no-such-program", flags=NAMED), code=127)
    assert bystander.leave() == 0


def test_on_a_terminal_it_has_job_control_and_ctrl_c(egress, launcher):
    terminal = egress.on_terminal(*launcher.arguments("sh", flags=NAMED))
    terminal.answer("# ", 'until [ "$(stty size)" = "24 200" ]; do sleep 0.05; done')
    terminal.answer("# ", "sh -c 'echo $((6 * 7))x; exec sleep 60'")
    terminal.expect("42x")

    terminal.type("\x03")
    terminal.answer("# ", "exit $?")

    assert terminal.wait() == 130
    assert terminal.echoes


def test_a_bad_name_is_refused(egress, launcher):
    for name in ("shared", "run-1", "../up", "", ".."):
        assert "name" in refusal(launcher, ["--name", name])
    for name in ("../up", "..", ""):
        egress("sandbox", "rm", "--purge", name, code=2)
    assert launcher.leftovers() == []
