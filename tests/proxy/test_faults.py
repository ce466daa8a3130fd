"""Processes that die, and a machine that runs out of disk, descriptors or memory."""

import json
import os
import resource
import shutil
import signal
import ssl
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, bearer, masked
from harness.neighbours import Neighbour
from harness.preload import preloaded
from harness.processes import family_of, wait_until_gone
from harness.streams import OpenStream
from harness.upstream import API, DENIED, DOCS
from harness.waiting import wait_for
from provider import GREETING


def test_a_worker_killed_under_load_costs_only_the_requests_that_it_held(egress, proxy, token):
    (worker,) = egress.status()["workers"]
    outcomes, enough = [[] for _ in range(4)], threading.Event()

    def load(seen: list) -> None:
        while not enough.is_set():
            try:
                seen.append(proxy.get(f"https://{API}/", bearer(token)).body)
            except (OSError, EOFError) as error:
                seen.append(error)

    def wait_for_more() -> None:
        goals = [(seen, len(seen) + 5) for seen in outcomes]
        wait_for("more answers", lambda: all(len(seen) >= goal for seen, goal in goals))

    with ThreadPoolExecutor(len(outcomes)) as pool:
        clients = pool.map(load, outcomes)
        try:
            wait_for_more()
            egress.kill_worker(worker)
            wait_for_more()
        finally:
            enough.set()
        list(clients)

    for seen in outcomes:
        failures = [outcome for outcome in seen if outcome != GREETING]
        assert len(failures) <= 1
        assert all(isinstance(failure, Exception) for failure in failures)
        assert not any(isinstance(failure, ConnectionRefusedError) for failure in failures)


def test_a_killed_supervisor_cuts_streams_and_a_new_one_serves_the_sandbox(egress, proxy, upstream):
    sandbox = Neighbour(egress)
    stream = OpenStream(sandbox.proxy, upstream, API, bearer(sandbox.token))
    family = family_of(egress.status()["pid"])

    os.kill(family[0], signal.SIGKILL)

    stream.expect_cut()
    wait_until_gone(*family)
    egress("start")
    assert sandbox.is_served()


# SIGKILL at each step


def killed_at_each_step(egress, *command: str):
    """Yields after each death, having started from the same files. At the end it has run whole."""
    killer, before = preloaded("sudden_death", egress.home), egress.snapshot()
    for step in count(1):
        for file in egress.snapshot().keys() - before.keys():
            file.unlink()
        for file, content in before.items():
            file.write_bytes(content)
        done = egress(*command, code=None, env=killer | {"FATAL_STEP": str(step)})
        if done.returncode != -signal.SIGKILL:
            break
        yield
    assert done.returncode == 0, done.stderr
    assert step > 3


def saved_tokens(egress) -> set[str]:
    holders = json.loads((egress.state / "tokens.json").read_text())["holders"]
    return {token for holder in holders for token in holder["tokens"].values()}


@pytest.mark.heavy
def test_a_first_setup_killed_at_any_step_is_finished_by_the_next(egress):
    egress.write_keys(**DEFAULT_KEYS)

    for _ in killed_at_each_step(egress, "setup", "--yes"):
        egress("setup", "--yes")

        assert len(saved_tokens(egress)) == 1
        assert "OPENROUTER_API_KEY" in egress("check", "https://openrouter.ai/").stdout
        assert not [*egress.state.glob("*draft")]


@pytest.mark.parametrize("command", [("allow", DENIED), ("protect", "OTHER_KEY", DENIED)])
def test_an_edit_killed_at_any_step_leaves_the_old_config_or_the_new(configured, command):
    configured.write_keys(**DEFAULT_KEYS, OTHER_KEY=f"other{ACME_KEY}")
    old = configured.config.read_text()

    seen = {configured.config.read_text() for _ in killed_at_each_step(configured, *command)}

    assert seen == {old, configured.config.read_text()}


def test_a_rotation_killed_at_any_step_replaces_every_token_or_none(egress, proxy):
    egress("token", "mint", "ci")
    egress("stop")
    old = saved_tokens(egress)

    rotation = killed_at_each_step(egress, "setup", "--rotate-tokens")
    seen = {(len(saved_tokens(egress)), len(saved_tokens(egress) & old)) for _ in rotation}

    assert seen == {(len(old), len(old)), (len(old), 0)}


@pytest.mark.heavy
def test_rotate_ca_killed_at_any_step_leaves_a_ca_that_works(egress, proxy):
    egress("stop")

    for _ in killed_at_each_step(egress, "rotate-ca", "--yes"):
        egress("start")

        assert egress.proxy().get(f"https://{DOCS}/").status == 200
        assert (egress.state / "ca.crt").read_text() in (egress.state / "bundle.pem").read_text()
        egress("stop")


# A full disk


@pytest.fixture
def small_disk(egress, network):
    """Puts the state folder on a file system of 1 MiB, which only the program's namespace has."""
    egress.state.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m,mode=700", "none", egress.state]
    subprocess.run([*network.enter, *mount], check=True)
    outside, egress.state = egress.state, network.seen_inside(egress.state)
    yield egress.state / "filler"
    egress.close()
    egress.check_for_faults()
    egress.state = outside


def test_on_a_full_disk_it_serves_changes_nothing_and_counts_lost_records(egress, small_disk):
    proxy = egress.serve()
    proxy.get(f"https://{DENIED}/before")
    egress.audit(1)
    files = {name: (egress.state / name).read_bytes() for name in ("egress.yaml", "tokens.json")}
    with pytest.raises(OSError, match="No space"):
        small_disk.write_bytes(bytes(1 << 20))

    for command in (["allow", DENIED], ["setup", "--rotate-tokens"], ["rotate-ca", "--yes"]):
        assert "No space left" in egress(*command, code=1).stderr
    for _ in range(10):
        assert proxy.get(f"https://{DENIED}/{'x' * 2000}").refusal == (403, "host_not_allowed")
    wait_for("the count", lambda: egress.status()["audit_lost"] + len(egress.audit(1)) == 11)
    lost = egress.status()["audit_lost"]
    assert f"{lost} audit records could not be written" in egress("status").stdout
    assert {name: (egress.state / name).read_bytes() for name in files} == files

    small_disk.unlink()
    proxy.get(f"https://{DENIED}/after")
    assert egress.audit(12 - lost)[-1]["path"] == "/after"
    wait_for("the log's word", lambda: f"{lost} records were lost" in egress.log)


@pytest.mark.parametrize("free", [0, 4 << 10, 8 << 10, 12 << 10, 64 << 10])
def test_rotate_ca_on_a_nearly_full_disk_does_all_or_nothing(
    public_roots, egress, small_disk, free
):
    egress.serve()
    files = [egress.state / name for name in ("ca.crt", "ca.key", "bundle.pem")]
    before, names = [file.read_bytes() for file in files], set(egress.state.iterdir())
    small_disk.write_bytes(bytes(shutil.disk_usage(egress.state).free - free))

    assert "No space left" in egress("rotate-ca", "--yes", code=1).stderr

    assert [file.read_bytes() for file in files] == before
    assert set(egress.state.iterdir()) == names | {small_disk}
    small_disk.unlink()
    egress("rotate-ca", "--yes")
    assert files[0].read_bytes() != before[0]
    assert files[0].read_bytes() in files[2].read_bytes()


def test_a_revocation_on_a_full_disk_holds_at_once_and_is_saved_later(egress, small_disk):
    proxy = egress.serve()
    token = json.loads(egress("token", "mint", "ci", "--json").stdout)["ACME_KEY"]
    small_disk.write_bytes(bytes(shutil.disk_usage(egress.state).free))

    said = egress("token", "revoke", "ci", code=1).stderr

    assert proxy.get(f"https://{API}/", bearer(token)).refusal == (401, "token_invalid")
    assert "not saved" in said
    assert "No space left" in said
    assert "No space left" in egress("token", "mint", "other", code=1).stderr
    egress("reload", code=None)
    assert proxy.get(f"https://{API}/", bearer(token)).refusal == (401, "token_invalid")

    small_disk.unlink()
    wait_for("the saving", lambda: token not in saved_tokens(egress))
    assert "other" not in egress("token", "ls").stdout


def test_the_audit_log_rotates_by_size_and_keeps_the_newest_records(egress):
    proxy = egress.serve(limits={"audit_bytes": "4KiB", "audit_files": 2})
    connection = proxy.tunnel(DOCS)

    for number in range(80):
        connection.get(f"/{number}")
    egress("stop")

    files = sorted(egress.state.glob("audit.log*"), reverse=True)
    assert [file.name for file in files] == ["audit.log.2", "audit.log.1", "audit.log"]
    assert all(file.stat().st_size <= 4096 for file in files)
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    paths = [json.loads(line)["path"] for file in files for line in file.read_text().splitlines()]
    assert paths == [f"/{number}" for number in range(80 - len(paths), 80)]
    assert len(paths) > 15


# Descriptors


def forbid_more_descriptors(pid: int) -> tuple[int, int]:
    hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    return resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, hard))


def test_a_worker_without_a_descriptor_for_the_upstream_says_so_and_recovers(egress, proxy):
    (worker,) = egress.status()["workers"]
    connection = proxy.tunnel(DOCS)

    usual = forbid_more_descriptors(worker)
    assert connection.get().refusal == (503, "overloaded")

    resource.prlimit(worker, resource.RLIMIT_NOFILE, usual)
    assert proxy.get(f"https://{DOCS}/").status == 200


def test_a_supervisor_without_descriptors_serves_on_and_fills_its_posts_later(egress, proxy):
    sandbox = Neighbour(egress)
    assert sandbox.is_served()
    status = egress.status()
    spared = {status["pid"], sandbox.worker}

    usual = forbid_more_descriptors(status["pid"])
    for worker in set(family_of(status["pid"])) - spared:
        egress.kill_worker(worker)
    wait_for("a complaint", lambda: "cannot start a worker" in egress.log)
    assert sandbox.is_served()  # on the connection that it has
    assert sandbox.proxy.get(f"https://{DOCS}/").refusal == (503, "overloaded")
    assert egress.audit(3)

    resource.prlimit(status["pid"], resource.RLIMIT_NOFILE, usual)
    assert proxy.get(f"https://{DOCS}/").status == 200
    assert egress.status()["pid"] == status["pid"]


# Memory


def unless_cut(request):
    with suppress(ConnectionError, EOFError, ssl.SSLError):
        return request()
    return None


class Countdown:
    """Fails one allocation. HERMES_EGRESS_FAILURES says at how many places a test is to try it."""

    TRIES = int(os.environ.get("HERMES_EGRESS_FAILURES", "12"))
    NEVER = 1 << 40

    def __init__(self, folder: Path):
        self._file = folder / "countdown"
        self._file.touch()
        self.set(-1)
        self.environment = preloaded("scarce_memory", folder, COUNTDOWN_FILE=self._file)

    def set(self, pid: int, left: int = NEVER) -> None:
        with self._file.open("r+b") as file:
            file.write(struct.pack("qq", pid, left))

    def places(self) -> range:
        """Spread over the allocations that were made since it was set never to fail."""
        made = self.NEVER - struct.unpack("qq", self._file.read_bytes())[1]
        assert made > 50
        return range(1, made, max(1, made // self.TRIES))


@pytest.mark.memory
@pytest.mark.timeout(120 + Countdown.TRIES)
def test_an_allocation_that_fails_in_a_worker_fails_one_request_and_shows_no_key(egress, upstream):
    countdown = Countdown(egress.home)
    egress.environment |= countdown.environment
    closes = [("Connection", "close")]
    upstream.routes["/"] = lambda call: call.reply(ACME_KEY.encode(), fields=closes)
    proxy = egress.serve()

    def answer():
        return proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"]))

    answer()
    countdown.set(egress.status()["workers"][0])
    answer()
    for place in countdown.places():
        (worker,) = egress.status()["workers"]
        egress.harm_worker(worker, 0)
        countdown.set(worker, place)
        response = unless_cut(answer)
        countdown.set(-1)

        assert not response or response.body == masked(ACME_KEY).encode() or response.error
        wait_for("service", lambda: (later := unless_cut(answer)) and later.status == 200)

    assert egress.log.count("with status 1\n") == egress.log.count("ended unexpectedly")


@pytest.mark.memory
@pytest.mark.timeout(120 + Countdown.TRIES)
def test_an_allocation_that_fails_in_an_edit_leaves_the_old_config_or_the_new(configured):
    countdown = Countdown(configured.home)
    scarce = countdown.environment | {"SCARCE": "1"}
    old = configured.config.read_text()
    countdown.set(0)
    configured("allow", DENIED, env=scarce)
    new = configured.config.read_text()

    for place in countdown.places():
        configured.write_config(old)
        countdown.set(0, place)
        done = configured("allow", DENIED, env=scarce, code=None)

        assert done.returncode == 0 or (done.returncode in (1, 2) and done.stderr), place
        assert configured.config.read_text() in ((old, new) if done.returncode else (new,))


@pytest.mark.memory
def test_a_yaml_alias_bomb_is_refused_within_a_small_memory_cap(egress):
    levels = [f"  - &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(20)]
    egress.write_config("\n".join(["listen: []", "allow:", "  - &l0 [a.test]", *levels]))
    capped = ["prlimit", f"--data={32 << 20}", "--cpu=5", *egress.program]

    done = subprocess.run([*capped, "start"], env=egress.environment, capture_output=True)

    assert done.returncode == 2
    assert b"use fewer aliases" in done.stderr
