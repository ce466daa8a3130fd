"""The link over one byte stream: under load, when it breaks, and on an engine."""

import os
import shutil
import signal
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness.backends import EngineRelay, Nearby
from harness.containers import docker
from harness.egress import BINARY, BRIDGE
from harness.hermes import CALL as STATUS_OF_CALL
from harness.hermes import Wrapper
from harness.keys import ACME_KEY
from harness.launcher import CALL, NAMED, install_copy, listed, refusal
from harness.processes import family_of, kib, visible_text
from harness.upstream import API, DOCS, PLAIN
from harness.waiting import wait_for

MIB = 2**20


@pytest.fixture
def far(configured):
    configured.configure(allow=[DOCS, PLAIN])
    return Nearby(configured)


def process_with(word: str, root: int) -> int:
    """The first of a family that has this argument."""
    return next(pid for pid in family_of(root) if word in visible_text(pid, "cmdline").split("\0"))


def send_mebibytes(count: int):
    def send(call):
        call.send_head(200, [("Content-Length", str(count * MIB))])
        for _ in range(count):
            call.stream.send(bytes(MIB))

    return send


@pytest.mark.memory
def test_many_streams_and_a_large_download_pass_a_stalled_one_in_bounded_memory(
    egress, far, upstream, plain_upstream
):
    plain_upstream.routes["/large"] = send_mebibytes(1024)
    shell = far.shell()
    ends = [process_with(word, shell.process.pid) for word in (BRIDGE.name, "session")]
    ends.append(egress.status()["sandboxes"][0]["worker"])
    shell(f"{{ curl -s http://{PLAIN}/large | sleep 100; }} >/dev/null 2>&1 & true")
    wait_for("the download that stalls", lambda: plain_upstream.requests)

    many = "--http1.1 --parallel --parallel-immediate --parallel-max 200"
    shell.begin(f"curl -s --no-progress-meter {many} 'https://{DOCS}/held/[1-200]'")
    calls = [upstream.take() for _ in range(200)]
    for call in calls:
        call.reply(f"{call.request.path}\n".encode())
    code, output = shell.result()
    assert (code, sorted(output.split())) == (0, sorted(f"/held/{n}" for n in range(1, 201)))

    size = shell(f"curl -sS -o /dev/null -w '%{{size_download}}' http://{PLAIN}/large")
    assert int(size) == 1024 * MIB
    assert max(kib(pid, "VmHWM") for pid in ends) < 64 * 1024


def test_a_cut_never_looks_complete_and_a_broken_stream_ends_the_tokens(
    egress, far, plain_upstream
):
    shell = far.shell()

    # For this client only the connection's end marks the body's.
    for cuts in (False, True):
        shell.begin(f"curl -sSN --http1.0 http://{PLAIN}/held")
        call = plain_upstream.take()
        call.begin()
        call.write(b"part\n")
        shell.expect("part\n")
        (call.drop if cuts else call.end)()
        call.release()
        assert (shell.result().code != 0) == cuts

    shell.begin(f"curl -sSN --http1.0 http://{PLAIN}/held")
    call = plain_upstream.take()
    call.begin()
    call.write(b"part\n")
    shell.expect("part\n")
    egress.kill_worker(egress.status()["sandboxes"][0]["worker"])
    assert shell.result().code != 0

    shell(CALL)
    token = shell("echo $ACME_KEY")
    assert token in (egress.state / "tokens.json").read_text()
    os.kill(process_with("session", shell.process.pid), signal.SIGKILL)

    assert shell.wait() == 125
    assert "stream to the sandbox broke" in shell.errors
    assert token not in (egress.state / "tokens.json").read_text()


def test_output_arrives_whole_and_a_reader_that_leaves_ends_the_command(egress, far):
    assert len(far.run("head -c 5000000 /dev/zero; sleep 60 &").stdout) == 5000000

    run = egress.spawn(*far.arguments("yes"))
    run.expect("y\n")
    run.process.stdout.close()

    assert run.process.wait(20) == 128 + signal.SIGPIPE


def carrier_of(egress) -> int:
    """It has left its launcher's family, and holds this lock."""
    (lock,) = egress.state.glob("sandboxes/*/carrier.lock")
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_carrier = b"\0--carrier\0" in (process / "cmdline").read_bytes()
            if is_carrier and lock.samefile(process / "fd/3"):
                return int(process.name)
    raise AssertionError("no carrier runs")


@pytest.mark.heavy
def test_a_named_container_outlasts_a_broken_stream_and_a_stop(egress, launcher, upstream):
    egress.configure(sandbox={"link": "stream"})
    token = launcher.run(f"{CALL} && echo $ACME_KEY", NAMED).stdout.strip()
    assert not [mount for mount in launcher.inspect()["Mounts"] if "/link" in mount["Source"]]

    os.kill(process_with(BRIDGE.name, carrier_of(egress)), signal.SIGKILL)
    wait_for("its tokens' end", lambda: token not in (egress.state / "tokens.json").read_text())
    assert "stream to the sandbox broke" in launcher.run(CALL, NAMED).stderr

    egress("sandbox", "stop", "dev")
    assert "broke" not in launcher.run(f"{CALL} --noproxy '*'", NAMED).stderr
    assert [request.header("Host") for request in upstream.requests] == [API] * 3
    egress("sandbox", "rm", "--purge", "dev")
    assert launcher.leftovers() == []


@pytest.mark.heavy
def test_the_wrappers_containers_use_it_too(egress, sandboxes, upstream):
    egress.serve(sandbox={"link": "stream"})
    wrapper = Wrapper(egress, sandboxes.image)

    container = wrapper.detach()
    assert wrapper.linked() == [True]
    assert sandboxes.inspect()["Mounts"] == []
    wrapper("restart", "-t", "1", container)
    assert wrapper("exec", container, "sh", "-c", STATUS_OF_CALL).stdout == "200"
    assert upstream.last_key == ACME_KEY
    wrapper("rm", "-f", container)

    done = wrapper("run", "--rm", sandboxes.image, "sh", "-c", f"{STATUS_OF_CALL}; exit 7", code=7)
    assert (done.stdout, done.stderr) == ("200", "")
    assert sandboxes.leftovers() == []


@pytest.mark.heavy
def test_after_an_upgrade_a_restarted_container_gets_the_installed_bridge(egress, launcher):
    program = install_copy(egress) / BINARY.name
    planted = egress.home / "project" / BRIDGE.name
    planted.parent.mkdir()
    planted.write_text(f"#!/bin/sh\ntouch {planted}.ran\n")
    planted.chmod(0o755)
    egress.folder = planted.parent
    launcher.run(CALL, [*NAMED, "--link", "stream"])
    carrier = carrier_of(egress)
    first = process_with(BRIDGE.name, carrier)

    program.unlink()
    shutil.copy(BINARY, program)
    docker("restart", "-t", "0", launcher.inspect()["Id"])

    def bridges() -> list[int]:
        others = [pid for pid in family_of(carrier) if pid != first]
        return [pid for pid in others if visible_text(pid, "cmdline").startswith(BRIDGE.name)]

    wait_for("a new bridge", bridges)
    launcher.run(CALL, [*NAMED, "--link", "stream"])
    assert list(planted.parent.iterdir()) == [planted]
    egress("sandbox", "rm", "--purge", "dev")


@pytest.mark.heavy
def test_a_remote_engine_gets_it_unasked_and_none_of_our_folders(egress, engine, launcher):
    project = egress.home / "project"
    project.mkdir()
    with closing(EngineRelay(engine)) as relay:
        egress.environment["DOCKER_HOST"] = relay.url
        assert "remote engine" in refusal(launcher, ["--workspace", project])

        launcher.run(CALL, NAMED)
        mounts = launcher.inspect()["Mounts"]
        assert listed(egress)["dev"]["state"] == "running"
        egress("sandbox", "rm", "--purge", "dev")

    assert [mount["Type"] for mount in mounts] == ["volume"] * 2
    assert not {mount["Name"] for mount in mounts} & set(docker("volume", "ls", "-q").split())
