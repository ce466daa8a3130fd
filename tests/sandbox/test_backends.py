"""What every backend beyond plain Docker must do, and what each does of its own."""

import os
import re
import signal

import pytest

from harness import backends
from harness.backends import Nearby, on
from harness.clouds import CLOUDS
from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, MARK
from harness.launcher import CALL, ECHO_SERVER, NAMED, echoes, free_port, listed, port_of, refusal
from harness.processes import family_of, visible_text
from harness.tools import find_tool
from harness.upstream import API, DENIED, DOCS
from harness.waiting import wait_for

HEAVY = pytest.mark.heavy


@on("bwrap", "ssh", "apptainer", "exec", "stream", *CLOUDS)
def test_a_sandbox_holds_tokens_streams_a_call_is_denied_a_host_and_leaves_nothing(
    egress, backend, upstream, plain_upstream
):
    published, opened = free_port(), port_of(plain_upstream)
    shell = backend.shell(["-p", f"{published}:8000", "--host-port", opened], env=DEFAULT_KEYS)

    token = shell("echo $ACME_KEY")
    assert "hegress" in token
    assert MARK not in shell("env; cat /proc/$$/environ /proc/$PPID/cmdline")
    assert shell("cat /proc/net/route").count("\n") == 0  # a heading, and no route
    servers = [server.pid for server in getattr(backend, "servers", [])]
    for pid in (pid for root in (shell.process.pid, *servers) for pid in family_of(root)):
        assert token not in visible_text(pid, "cmdline")

    shell.begin(f'curl -sSN https://{API}/held -H "Authorization: Bearer $ACME_KEY"')
    call = upstream.take()
    call.begin()
    call.write(b"first\n")
    shell.expect("first\n")
    call.write(f"{ACME_KEY}\n".encode())
    call.end()
    call.release()
    assert shell.result() == (0, ACME_KEY[:4].ljust(len(ACME_KEY), "*") + "\n")
    assert upstream.last_key == ACME_KEY

    assert "host_not_allowed" in shell(f"curl -sS https://{DENIED}/")
    shell(f"curl -sS --fail http://localhost:{opened}/models")
    shell(ECHO_SERVER)
    assert echoes(published, os.urandom(2**20))

    egress("restart")
    shell(CALL)
    assert echoes(published)

    shell.type("echo oops >&2; exit 7\n")
    assert shell.wait() == 7
    assert re.search(f"oops\n.*denied: {DENIED}", shell.errors)
    assert "not enforced" not in shell.errors
    assert backend.leftovers() == []


@on("bwrap", "ssh", "apptainer", "stream", *CLOUDS)
def test_a_client_that_ignores_the_proxy_is_served_and_the_terminal_works(egress, backend):
    script = (
        f"{CALL} --noproxy '*' || exit; trap 'echo caught; exit 9' INT; "
        'until [ "$(stty size)" = "24 200" ]; do sleep 0.05; done; echo ready; read name; '
        'until [ "$(stty size)" = "30 90" ]; do sleep 0.05; done; echo "hello $name"; '
        "while :; do sleep 0.05; done"
    )
    terminal = egress.on_terminal(*backend.arguments("sh", "-c", script))

    terminal.answer("ready", "you")
    terminal.resize(30, 90)
    terminal.expect("hello you")
    terminal.type("\x03")

    terminal.expect("caught")
    assert terminal.wait() == 9
    assert terminal.echoes


@HEAVY
@on("bwrap", "ssh", *CLOUDS)
def test_arguments_input_signals_and_the_time_limit_reach_the_command(egress, backend):
    arguments = ["two words", "$HOME", "", "'", "*"]
    script = 'printf "[%s]" "$@"; pwd; cat'
    command = backend.arguments("sh", "-c", script, "sh", *arguments, flags=["-w", "/usr"])
    printed = "".join(f"[{argument}]" for argument in arguments)
    assert (
        egress(*command, stdin="in\0put" * 10**5).stdout == f"{printed}/usr\n" + "in\0put" * 10**5
    )
    assert "no-such-program" in egress(*backend.arguments("no-such-program"), code=127).stderr

    script = "trap 'echo caught; exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    run = egress.spawn(*backend.arguments("sh", "-c", script))
    run.expect("ready")
    run.process.terminate()
    run.expect("caught")
    assert run.wait() == 9

    late = backend.run(f"curl -s https://{DENIED}/; sleep 60", ["--timeout", "1s"], code=124)
    assert "timed out" in late.stderr
    assert f"denied: {DENIED}" in late.stderr
    wait_for("the clean-up", lambda: backend.leftovers() == [])


@HEAVY
@on("bwrap", "ssh", "apptainer", *CLOUDS)
def test_no_process_is_left_after_run_is_killed(backend):
    shell = backend.shell()
    shell("sleep 60 >/dev/null & true")
    roots = [shell.process.pid, *(server.pid for server in getattr(backend, "servers", []))]
    family = [pid for root in roots for pid in family_of(root) if not is_daemon(pid)]

    shell.process.send_signal(signal.SIGKILL)

    wait_for("their end", lambda: not any(visible_text(pid, "cmdline") for pid in family))
    wait_for("the clean-up", lambda: backend.leftovers() == [])


def is_daemon(pid: int) -> bool:
    return bool(re.search("\0(start|--worker)\0", visible_text(pid, "cmdline")))


# bwrap and Apptainer


def test_bwrap_is_chosen_without_an_engine_and_shows_an_ordinary_user_only_programs(configured):
    project = configured.home / "project"
    (project / ".git" / "hooks").mkdir(parents=True)
    (project / ".git" / "config").touch()
    backends.hide_engines(configured)
    user = backends.become_nobody(configured)
    unnamed = backends.Backend(configured)

    shell = unnamed.shell(["--workspace", project], env={"PRIVATE": "note"})

    assert "made with bubblewrap" in shell.errors
    assert shell("id -u") == str(user)
    top = {
        "bin",
        "dev",
        "etc",
        "proc",
        "root",
        "run",
        "sbin",
        "sys",
        "tmp",
        "usr",
        "var",
        "workspace",
    }
    assert {name for name in shell("ls /").split() if not name.startswith("lib")} == top
    elsewhere = shell(f"find /run /tmp /var /root -mindepth 1 -path {project} -prune -o -print")
    assert set(elsewhere.split()) == {"/var/tmp", str(configured.home)}
    assert not {"shadow", "ssh", "sudoers", "machine-id"} & set(shell("ls /etc").split())
    assert "PRIVATE" not in shell("env")
    assert MARK not in shell.attempt("cat /proc/*/environ /proc/*/cmdline").output
    assert int(shell("ls -d /proc/[0-9]* | wc -l")) < 10
    assert re.search(r"CapEff:\s0+\n.*NoNewPrivs:\s1", shell("cat /proc/self/status"), re.DOTALL)
    for path in ("/usr/new", ".git/hooks/new", ".git/config", "/.hermes-egress/new"):
        assert "Read-only" in shell.attempt(f"touch {path}").output
    shell(f"{CALL} --noproxy '*' && touch made ~/made /tmp/made")
    assert (project / "made").stat().st_uid == user
    assert shell.leave() == 0

    assert ".hermes" in refusal(unnamed, ["-v", f"{configured.home}:/host"])
    assert "engine's volume" in refusal(unnamed, ["-v", "cache:/cache"])
    assert "cannot honour --image" in refusal(unnamed, ["--image", "any"])
    air_gap = unnamed.run(f"env; curl -s https://{DOCS}/", ["--no-network"], code=6)
    assert "hegress" not in air_gap.stdout


@HEAVY
@on("bwrap", "apptainer")
def test_a_named_sandbox_keeps_its_files_and_runs_one_command_at_a_time(egress, backend):
    if "bwrap" in backend.flags or backends.is_public(find_tool("apptainer")):
        backends.become_nobody(egress)
    kept = "/root/a /workspace/b" + (" /etc/c" if "apptainer" in backend.flags else "")
    shell = backend.shell(NAMED)
    shell(f"for file in {kept}; do echo kept >$file; done")

    assert listed(egress)["dev"]["state"] == "running"
    assert "one at a time" in refusal(backend, NAMED)
    shell(CALL)
    assert shell.leave() == 0

    assert backend.run(f"cat {kept}", NAMED).stdout == "kept\n" * len(kept.split())
    assert backend.run(f"cat {kept}", code=1).stdout == ""
    assert "--purge removes them" in egress("sandbox", "rm", "dev").stdout
    egress("sandbox", "rm", "--purge", "dev")
    assert listed(egress) == {}
    assert list(egress.state.glob("data/*")) == []


# ssh and exec


@HEAVY
@on("ssh")
def test_the_helper_is_copied_once_and_a_failed_login_is_125(egress, backend):
    backend.run("true")
    (helper,) = backend.home.glob(".cache/hermes-egress/*")
    before = helper.stat()

    backend.run("true")

    assert list(helper.parent.iterdir()) == [helper]
    assert (helper.stat().st_ino, helper.stat().st_ctime) == (before.st_ino, before.st_ctime)
    (egress.home / "client_key.pub").write_text("")
    assert "Permission denied" in refusal(backend)
    assert backend.leftovers() == []


def test_a_far_side_without_namespaces_is_said_to_be_unenforced(configured, upstream):
    prepare = (
        f"echo 0 >/proc/sys/user/max_user_namespaces; ip={backends.need('ip')}; $ip link set lo up;"
        '$ip link add out type veth peer name in; $ip link set out up; exec "$@"'
    )
    far = Nearby(configured, "unshare", "--map-root-user", "--net", "sh", "-ec", prepare, "sh")

    assert "egress there is not enforced" in far.run(CALL).stderr
    assert upstream.last_key == ACME_KEY


def test_a_transport_may_ask_for_a_password_and_its_words_are_not_stored(configured):
    ask = 'printf "password: " >/dev/tty; read word </dev/tty; [ $word = $0 ] && exec "$@"'
    far = Nearby(configured, "sh", "-c", ask, "sesame")
    terminal = configured.on_terminal(*far.arguments("sh", "-c", "echo ready; read x; echo got $x"))

    terminal.answer("password: ", "sesame")
    terminal.expect("ready")
    (record,) = configured.state.glob("sandboxes/*/record.json")
    assert "sesame" not in record.read_text()
    terminal.type("it\n")

    terminal.expect("got it")
    assert terminal.wait() == 0


def test_a_far_side_that_will_not_do_is_explained(configured):
    far = Nearby(configured)
    for via, words in {
        " ": "say how to reach",
        "'open": "not closed",
        "no-such-program": "no-such-program",
        "true": "ended before the command began",
        "env HOME=/dev/null TMPDIR=/dev/null": "no folder",
    }.items():
        assert words in refusal(far, ["--via", via])
    assert "cannot honour --workspace" in refusal(far, ["--workspace", "."])
    assert "--ssh-host" in refusal(backends.Backend(configured, "--backend", "ssh"))

    full_disk = backends.put_on_path(configured, "head", "dd bs=1000 count=1 status=none; exit 1")
    assert "cannot be copied" in refusal(far)
    full_disk.unlink()

    backends.put_on_path(configured, "uname", "echo Linux s390x")
    assert "the far side is s390x" in refusal(far)
    assert far.leftovers() + list(far.home.glob(".cache/*/helper-*")) == []
