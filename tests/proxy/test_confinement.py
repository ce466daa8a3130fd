"""What code that had subverted a worker or a bridge could still do, and what it could not."""

import ctypes
import errno
import fcntl
import mmap
import os
import signal
import socket
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from harness import puppet
from harness.egress import is_instrumented
from harness.neighbours import Neighbour
from harness.preload import preloaded
from harness.processes import family_of, status_of, visible_text, wait_until_gone
from harness.puppet import CHANNEL, message, number, text, want_connection
from harness.upstream import API, DOCS
from harness.waiting import PATIENCE, wait_for

confined = pytest.mark.heavy  # a sanitized build has neither seccomp nor Landlock
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

PARTS = ("no_new_privileges", "seccomp", "landlock")
HERE = -100  # AT_FDCWD
PTRACE_SEIZE = 0x4206
NOBODY = 65534
STATUS_REQUEST = message(1, number(0))


def unix_address(egress, name: str = "control.sock") -> bytes:
    return struct.pack("H108s", socket.AF_UNIX, bytes(egress.state / name))


def forbidden_calls(egress) -> dict[str, tuple]:
    """Each is aimed at something of this test's own."""
    supervisor, private = egress.status()["pid"], mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    return {
        "read the keys": ("openat", HERE, bytes(egress.dotenv), os.O_RDONLY),
        "create a file": ("openat", HERE, bytes(egress.home / "new"), os.O_CREAT, 0o600),
        "remove a file": ("unlinkat", HERE, bytes(egress.config), 0),
        "change a mode": ("fchmodat", HERE, bytes(egress.dotenv), 0o600),
        "start a program": ("execve", b"/bin/true", 0, 0),
        "fork": ("clone", signal.SIGCHLD),
        "trace": ("ptrace", PTRACE_SEIZE, supervisor),
        "read another's memory": ("process_vm_readv", supervisor),
        "signal": ("kill", supervisor, 0),
        "signal through a descriptor": ("fcntl", CHANNEL, fcntl.F_SETOWN, supervisor),
        "type on a terminal": ("ioctl", 0, termios.TIOCSTI, b"x"),
        "a Unix socket": ("socket", socket.AF_UNIX, socket.SOCK_STREAM),
        "a TCP socket": ("socket", socket.AF_INET, socket.SOCK_STREAM),
        "a TCP socket for IPv6": ("socket", socket.AF_INET6, socket.SOCK_STREAM),
        "connect": ("connect", CHANNEL, unix_address(egress), 110),
        "connect by sending": ("sendto", CHANNEL, b"x", 1, socket.MSG_FASTOPEN, 0, 0),
        "send to a path": ("sendto", CHANNEL, 0, 0, 0, unix_address(egress), 110),
        "a source route": ("setsockopt", CHANNEL, socket.IPPROTO_IP, socket.IP_OPTIONS),
        "a UDP socket": ("socket", socket.AF_INET, socket.SOCK_DGRAM),
        "an SCTP socket": ("socket", socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP),
        "listen": ("listen", CHANNEL, 1),
        "executable memory": ("mmap", 0, 4096, mmap.PROT_READ | mmap.PROT_EXEC, private, -1),
        "make memory executable": ("mprotect", 0, 0, mmap.PROT_EXEC),
        "a file in memory": ("memfd_create", b"x"),
        "io_uring": ("io_uring_setup", 0, 0),
        "a namespace": ("unshare", 0),
        "become dumpable": ("prctl", 4, 1),
    }


def assert_confined(puppets, pid: int, calls: dict[str, tuple]) -> None:
    assert puppets.call(pid, "getpid") == pid
    results = {attempt: puppets.call(pid, *call) for attempt, call in calls.items()}
    assert results == dict.fromkeys(calls, -errno.EPERM)
    status = status_of(pid)
    assert (status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("1", 0)


def start_bridged_sandbox(egress) -> list[int]:
    """The processes of a `run` whose link is a stream."""
    run = egress.spawn("run", "--backend", "exec", "--via", "env", "--", "sh", "-c", "echo up; cat")
    run.expect("up")
    return family_of(run.process.pid)


@confined
def test_forbidden_calls_fail_in_a_worker_which_goes_on_serving(egress, puppets, proxy):
    (worker,) = egress.status()["workers"]

    calls = forbidden_calls(egress) | {"pass a descriptor": ("sendmsg", CHANNEL, bytes(64))}
    assert_confined(puppets, worker, calls)

    assert proxy.get(f"https://{DOCS}/").status == 200
    assert egress.status()["confinement"] == dict.fromkeys(PARTS, True)


@confined
def test_forbidden_calls_fail_in_a_bridge_which_cannot_dial_either(egress, puppets, proxy):
    family = start_bridged_sandbox(egress)
    bridge = next(pid for pid in family if "hermes-egress-bridge" in visible_text(pid, "cmdline"))

    assert_confined(puppets, bridge, forbidden_calls(egress))


@confined
@pytest.mark.parametrize(("part", "error"), [("seccomp", errno.EACCES), ("landlock", errno.EPERM)])
def test_a_kernel_that_lacks_a_part_is_named_and_the_other_holds(egress, puppets, part, error):
    kernel = preloaded("lesser_kernel", egress.home, MISSING=part)
    egress.environment["LD_PRELOAD"] += f" {kernel['LD_PRELOAD']}"

    proxy = egress.serve()

    assert proxy.get(f"https://{DOCS}/").status == 200
    status = egress.status()
    assert status["confinement"] == dict.fromkeys(PARTS, True) | {part: False}
    assert f"lacking: {part}; it needs" in egress("status").stdout
    assert egress.log.count(f"workers run without {part}") == 1
    calls = forbidden_calls(egress)
    for attempt in ("read the keys", "create a file", "remove a file", "start a program"):
        assert puppets.call(status["workers"][0], *calls[attempt]) == -error, attempt


def test_start_knows_the_confinement_even_with_nothing_to_serve(configured):
    configured.environment |= preloaded("lesser_kernel", configured.home, MISSING="landlock")
    configured.configure(listen=[])

    configured("start")

    assert "workers run without landlock" in configured.log
    assert configured.status()["confinement"]["seccomp"] != is_instrumented()


@as_root
def test_no_process_of_ours_is_dumpable(egress):
    """The kernel gives such a process's files in /proc to root's user and group."""
    egress.program = ["setpriv", f"--regid={NOBODY}", "--clear-groups", *egress.program]
    egress.serve()

    family = start_bridged_sandbox(egress) + family_of(egress.status()["pid"])

    ours = [pid for pid in family if status_of(pid)["Name"].startswith("hermes-egress")]
    assert len(ours) >= 6
    for pid in ours:  # a spare worker may be in the middle of its exec
        environ = Path(f"/proc/{pid}/environ")
        wait_for(visible_text(pid, "cmdline"), lambda file=environ: file.stat().st_gid == 0)
    command = next(pid for pid in family if visible_text(pid, "cmdline").startswith("sh\0-c\0echo"))
    assert Path(f"/proc/{command}/environ").stat().st_gid == NOBODY


# The supervisor and a subverted worker


def record(path: bytes = b"/", bearer: bytes = b"", code: int = 0) -> bytes:
    texts = b"".join(map(text, (b"GET", DOCS.encode(), path, b"", bearer)))
    return number(0) * 2 + texts + b"".join(map(number, (443, 200, code, 0, 0, 1, 0))) + text(b"")


HOSTILE_MESSAGES = {
    "an unknown kind": message(200),
    "a body of 4 GiB": bytes([puppet.AUDIT, 0]) + b"\xff" * 4,
    "a second word on its confinement": message(puppet.CONFINED, number(0)),
    "a policy that was never sent": message(puppet.CONFIRM, number(1 << 40)),
    "bytes left over": message(puppet.PONG, b"x"),
    "a text longer than its message": message(puppet.WANT_LEAF, text(b"a.test")[:-1]),
    "a leaf for two names": message(puppet.WANT_LEAF, text(b"a.test,DNS:b.test")),
    "a leaf for a wildcard": message(puppet.WANT_LEAF, text(b"*.acme.test")),
    "a name with a NUL": message(puppet.WANT_LEAF, text(b"a.test\0.b.test")),
    "a connection to nothing": want_connection(""),
    "a name that is not canonical": want_connection("DOCS.acme.test"),
    "a line that names another host": want_connection(DOCS, 80, b"GET", b"@denied.acme.test/"),
    "a line that ends early": want_connection(DOCS, 80, b"GET", b"/ HTTP/1.1\r\n\r\n"),
    "half a record": message(puppet.AUDIT, record()[:-3]),
    "a record with an unknown code": message(puppet.AUDIT, record(code=9999)),
    "a permit for too many tokens": message(puppet.WANT_PERMIT, text(b"") * 800),
    "a flag that is none": message(puppet.LINKED, number(2)),
}


def test_a_worker_that_sends_a_malformed_message_is_killed_alone(egress, puppets):
    proxy = egress.serve(workers=len(HOSTILE_MESSAGES))
    bystander = Neighbour(egress)
    before, workers = bystander.worker, egress.status()["workers"]

    for worker, hostile in zip(workers, HOSTILE_MESSAGES.values(), strict=True):
        egress.harm_worker(worker, 0)
        puppets.say(worker, hostile)

    wait_until_gone(*workers)
    assert bystander.is_served()
    assert proxy.get(f"https://{DOCS}/").status == 200
    assert bystander.worker == before
    assert sorted(entry["host"] for entry in egress.audit(2)) == [API, DOCS]


def test_a_worker_cannot_record_as_another_or_break_a_line(egress, puppets, proxy):
    liar, other = Neighbour(egress), Neighbour(egress)
    (shared,) = egress.status()["workers"]
    forged = message(puppet.AUDIT, record(b'/\n{"a":"\x1b[2J\0\xff\\', other.name.encode()))

    puppets.say(liar.worker, forged)
    egress.audit(1)
    puppets.say(shared, forged + message(puppet.AUDIT, record(bearer=b"made-up")))

    assert [entry["sandbox"] for entry in egress.audit(3)] == [liar.name, "shared", "shared"]
    assert (egress.state / "audit.log").read_text().replace("\n", "").isprintable()


@confined
def test_a_worker_cannot_send_to_a_path_with_a_socket_from_its_sandbox(egress, puppets):
    """The one size of address that it may give is too large for a Unix socket."""
    egress.serve()
    neighbour = Neighbour(egress)
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as handed,
    ):
        server.bind(str(egress.state / "own.sock"))
        address = ctypes.create_string_buffer(unix_address(egress, "own.sock"), 128)
        sendto = ctypes.CDLL(None, use_errno=True).sendto
        assert sendto(handed.fileno(), b"x", 1, 0, address, 110) == 1
        assert sendto(handed.fileno(), b"x", 1, 0, address, 128) == -1
        assert ctypes.get_errno() == errno.EINVAL

    for size in (2, 16, 110):
        call = ("sendto", CHANNEL, 0, 0, 0, address.raw, size)
        assert puppets.call(neighbour.worker, *call) == -errno.EPERM


# The control socket

CONNECT_AS = """
import os, socket, sys
os.chdir(sys.argv[1])
os.seteuid(int(sys.argv[2]))
socket.socket(fileno=os.dup(1)).connect("control.sock")
print("connected", file=sys.stderr, flush=True)
sys.stdin.read()
"""


def connect_as(egress, user: int, caller: socket.socket) -> subprocess.Popen:
    """Has another process connect the socket. It stays until its input is closed."""
    command = [sys.executable, "-Sc", CONNECT_AS, egress.state, str(user)]
    peer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=caller, stderr=subprocess.PIPE)
    assert peer.stderr.readline() == b"connected\n"
    return peer


def is_answered(caller: socket.socket) -> bool:
    caller.settimeout(PATIENCE)
    with suppress(ConnectionError):
        caller.sendall(STATUS_REQUEST)
        return bool(caller.recv(1))
    return False


@as_root
@pytest.mark.parametrize("user", [0, NOBODY])
def test_the_control_socket_answers_no_other_user_whatever_its_mode(egress, proxy, user):
    assert (egress.state / "control.sock").stat().st_mode & 0o777 == 0o600
    egress.state.chmod(0o711)
    (egress.state / "control.sock").chmod(0o666)

    with socket.socket(socket.AF_UNIX) as caller, connect_as(egress, user, caller):
        assert is_answered(caller) == (user == 0)

    egress.state.chmod(0o700)


def test_the_control_socket_answers_no_caller_that_has_left_its_socket_to_another(egress, proxy):
    supervisor = egress.status()["pid"]

    with socket.socket(socket.AF_UNIX) as caller:
        os.kill(supervisor, signal.SIGSTOP)
        try:
            connect_as(egress, os.geteuid(), caller).communicate()
        finally:
            os.kill(supervisor, signal.SIGCONT)

        assert not is_answered(caller)


def test_the_control_socket_answers_no_worker(egress, puppets):
    """Without seccomp, a worker can make the socket that its sandbox would have to hand it."""
    for part in ("seccomp", "landlock"):
        (egress.home / part).mkdir()
        kernel = preloaded("lesser_kernel", egress.home / part, MISSING=part)
        egress.environment["LD_PRELOAD"] += f" {kernel['LD_PRELOAD']}"
    egress.serve()
    (worker,) = egress.status()["workers"]
    address = unix_address(egress)

    caller = puppets.call(worker, "socket", socket.AF_UNIX, socket.SOCK_STREAM)
    assert puppets.call(worker, "connect", caller, address, len(address)) == 0

    assert puppets.call(worker, "read", caller, b".", 1) == 0
    assert egress.status()["workers"] == [worker]
