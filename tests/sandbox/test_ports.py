"""Ports of a sandbox on the host's loopback, and ports of the host in a sandbox."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.keys import OTHER_KEY
from harness.launcher import (
    CALL,
    ECHO_SERVER,
    NAMED,
    connect,
    echoes,
    free_port,
    listed,
    port_of,
    refusal,
)
from harness.waiting import wait_for


def test_a_published_port_carries_much_and_many_and_ends_with_the_command(egress, launcher):
    port = free_port()
    shell = launcher.shell(["-p", f"{port}:8000"])
    with pytest.raises(ConnectionResetError), connect(port) as early:
        early.recv(1)
    shell(ECHO_SERVER)

    assert echoes(port, os.urandom(32 * 2**20))
    with ThreadPoolExecutor(50) as visitors:
        assert all(visitors.map(echoes, [port] * 100))
    with socket.create_server(("127.0.0.2", port)):  # so it is not bound to every address
        pass
    (name,), second = listed(egress), free_port()
    egress("sandbox", "publish", name, f"{second}:8000")
    assert echoes(second)

    assert shell.leave() == 0
    with pytest.raises(ConnectionRefusedError):
        connect(port)


def test_publish_outlasts_a_restart_and_a_taken_port_changes_nothing(egress, launcher, port):
    ours, taken = free_port(), f"{port_of(port)}:8000"
    assert "cannot listen" in refusal(launcher, ["-p", taken])
    assert launcher.leftovers() == []
    launcher.run(ECHO_SERVER, NAMED)

    egress("sandbox", "publish", "dev", f"{ours}:8000")
    assert echoes(ours)
    assert "cannot listen" in egress("sandbox", "publish", "dev", taken, code=1).stderr
    egress("sandbox", "publish", "dev", "70000", code=2)
    assert listed(egress)["dev"]["published"] == [f"{ours}:8000"]

    egress("restart")
    wait_for("the link", lambda: any(entry["linked"] for entry in egress.status()["sandboxes"]))
    assert echoes(ours)
    egress("sandbox", "stop", "dev")
    with pytest.raises(ConnectionRefusedError):
        connect(ours)


@pytest.mark.parametrize("by", ["flag", "setting"])
def test_one_port_of_the_host_is_reached_and_audited(egress, launcher, plain_upstream, port, by):
    opened, other = port_of(plain_upstream), port_of(port)
    if by == "setting":
        egress.configure(sandbox={"host_ports": [int(opened)]})
    shell = launcher.shell(["--host-port", opened] if by == "flag" else [])

    shell(f"curl -sS --fail http://localhost:{opened}/models")

    assert plain_upstream.last.target == "/models"
    (record,) = egress.audit(1)
    assert (record["host"], record["port"]) == ("localhost", int(opened))
    assert record["decision"] == "allow"
    assert record["bytes_down"] > 0
    assert shell.attempt(f"curl -sS http://localhost:{other}/").code == 7
    for host in ("localhost", "127.0.0.1"):
        assert "not_allowed" in shell(f"curl -sS --noproxy '' http://{host}:{other}/")
    assert egress.proxy().get(f"http://localhost:{opened}/").status == 403


def test_a_run_that_fails_opens_no_port_of_a_named_sandbox(egress, launcher, plain_upstream, port):
    shell = launcher.shell(NAMED)
    opened, published = port_of(plain_upstream), free_port()
    flags = [*NAMED, "--host-port", opened, "-p", f"{published}:8000"]
    before = egress.snapshot()

    for fault in (["-e", "DB_PASSWORD"], ["-p", port_of(port)]):
        refusal(launcher, flags + fault, env={"DB_PASSWORD": OTHER_KEY})

        assert egress.snapshot() == before
        assert "not_allowed" in shell(f"curl -sS --noproxy '' http://localhost:{opened}/")
        with pytest.raises(ConnectionRefusedError):
            connect(published)

    launcher.run(f"curl -sS --fail http://localhost:{opened}/now", flags)
    assert [request.target for request in plain_upstream.requests] == ["/now"]


def test_a_stalled_worker_holds_up_no_other_sandbox_or_command(egress, launcher):
    stalled, port = free_port(), free_port()
    launcher.run(ECHO_SERVER, [*NAMED, "-p", f"{stalled}:8000"])
    (sandbox,) = egress.status()["sandboxes"]
    egress.harm_worker(sandbox["worker"], signal.SIGSTOP)

    with connect(stalled):
        other = launcher.shell(["-p", f"{port}:8000"])
        other(f"{ECHO_SERVER} && {CALL}")
        assert echoes(port)
        assert other.leave() == 0
        assert egress.status()["sandboxes"][0]["worker"] == sandbox["worker"]

    egress("sandbox", "rm", "dev")
    assert launcher.leftovers() == []
