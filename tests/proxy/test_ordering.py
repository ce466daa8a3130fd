"""Starting, restarting and editing at once: what reported success is in force, and a failure
changed nothing."""

import json
import os
import random
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from harness.egress import ACME, DEFAULT_KEYS
from harness.keys import ACME_KEY, OTHER_KEY, bearer
from harness.launcher import ECHO_SERVER, NAMED, echoes, free_port
from harness.processes import family_of, is_alive, wait_until_gone
from harness.streams import OpenStream
from harness.upstream import API, DENIED, DOCS
from harness.waiting import PATIENCE, wait_for

CALL = f'curl -sS --fail https://{API}/ -H "Authorization: Bearer $ACME_KEY"'
RUN = ["run", "--backend", "local", "--", "sh", "-c", CALL]


def is_served(egress, host: str) -> bool:
    return egress.proxy().get(f"https://{host}/").status == 200


def begin_restart(egress, proxy, upstream):
    """Returns once the old daemon is draining. An open stream keeps it at that for seconds."""
    OpenStream(proxy, upstream, DOCS)
    idle = proxy.tunnel(DOCS)
    idle.get()
    restart = egress.spawn("restart")
    assert idle.read_to_end() == b""
    return restart


def test_an_edit_during_a_restart_is_in_force_when_it_ends(egress, proxy, upstream):
    restart = begin_restart(egress, proxy, upstream)

    egress("allow", "--remove", DOCS)

    assert restart.wait() == 0
    assert not is_served(egress, DOCS)


def test_an_edit_while_a_start_waits_for_a_key_is_in_force_when_it_ends(egress, home):
    os.mkfifo(gate := home / "gate")
    fetch = ["sh", "-c", f"[ -p {gate} ] && cat {gate}; echo $STORED"]
    egress.write_keys(STORED=ACME_KEY)
    egress.configure(credentials={"ACME_KEY": ACME | {"source": {"command": fetch}}})
    start = egress.spawn("start")

    with gate.open("w"):
        gate.unlink()
        edit = egress.on_terminal("allow", "--remove", DOCS)
        edit.expect(r"\w+")  # it says that it waits, or that it is done

    assert (start.wait(), edit.wait()) == (0, 0)
    assert not is_served(egress, DOCS)


@contextmanager
def held_up_by_a_key(egress, command: str):
    """Yields that command and a minted token. The key's program waits for the block to end."""
    gate = egress.home / "gate"
    fetch = ["sh", "-c", f"[ -p {gate} ] && cat {gate}; echo $STORED"]
    credentials = {"ACME_KEY": ACME | {"source": {"command": fetch}}}
    egress.serve({"STORED": ACME_KEY}, credentials=credentials)
    token = json.loads(egress("token", "mint", "ci", "--json").stdout)["ACME_KEY"]
    os.mkfifo(gate)
    running = egress.spawn(command)
    with gate.open("w"):
        gate.unlink()
        yield running, token


@pytest.mark.parametrize("command", ["reload", "restart"])
def test_a_revocation_does_not_wait_for_a_slow_key(egress, command):
    with held_up_by_a_key(egress, command) as (slow, token):
        egress("token", "revoke", "ci")
        assert slow.process.poll() is None
        assert egress.proxy().get(f"https://{API}/", bearer(token)).status == 401

    assert slow.wait() == 0
    assert egress.proxy().get(f"https://{API}/", bearer(token)).status == 401


def test_an_interrupted_restart_does_not_undo_a_later_stop(egress):
    with held_up_by_a_key(egress, "restart") as (restart, _):
        family = family_of(restart.process.pid)
        restart.process.send_signal(signal.SIGINT)
        restart.process.wait(PATIENCE)
        egress("stop")

    wait_until_gone(*family)
    assert not egress.status()["running"]


def test_a_run_during_a_restart_waits_for_it(egress, proxy, upstream):
    restart = begin_restart(egress, proxy, upstream)

    egress(*RUN)

    assert upstream.last_key == ACME_KEY
    assert restart.wait() == 0


def test_no_run_fails_while_the_daemon_is_restarted_again_and_again(egress, proxy):
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(egress, "run", "--backend", "local", "true") for _ in range(40)]
        for _ in range(200):
            egress("restart")
            if all(run.done() for run in runs):
                break

    assert [run.result().returncode for run in runs] == [0] * len(runs)


@contextmanager
def repeating(*attempts):
    """Makes each attempt again and again, and expects every one to return true."""
    is_over = threading.Event()

    def repeat(attempt) -> int:
        for count in range(100_000):
            assert attempt()
            if is_over.wait(0.005):
                return count
        raise AssertionError("the restart does not end")

    with ThreadPoolExecutor(len(attempts)) as pool:
        counts = pool.map(repeat, attempts)
        try:
            yield
        finally:
            is_over.set()
        assert min(counts) > 1


def accepts(port: int) -> bool:
    """A daemon that ends cuts what it has accepted, and may do so before connect() returns."""
    with suppress(ConnectionResetError):
        socket.create_connection(("127.0.0.1", port), PATIENCE).close()
    return True


@pytest.mark.parametrize("workers", [1, 3])
def test_a_restart_refuses_no_connection_and_fails_no_new_request(egress, upstream, workers):
    listen, metrics = free_port(), free_port()
    settings = {"listen": f"127.0.0.1:{listen}", "metrics": f"127.0.0.1:{metrics}"}
    proxy = egress.serve(workers=workers, **settings)
    stream, before = OpenStream(proxy, upstream, DOCS), egress.status()["pid"]

    def is_answered() -> bool:
        return proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])).status == 200

    with repeating(is_answered, partial(accepts, listen), partial(accepts, metrics)):
        egress("restart")
        egress("restart")

    stream.expect_cut()
    assert not is_alive(before)


@pytest.mark.launching
def test_a_restart_refuses_no_connection_to_a_published_port(egress, launcher):
    port = free_port()
    launcher.run(ECHO_SERVER, NAMED)
    egress("sandbox", "publish", "dev", f"{port}:8000")

    with repeating(partial(accepts, port)):
        egress("restart")
        egress("restart")

    wait_for("the link", lambda: any(entry["linked"] for entry in egress.status()["sandboxes"]))
    assert echoes(port)


def test_a_restart_that_cannot_listen_leaves_the_old_daemon_serving(egress, proxy, port):
    before = egress.status()["pid"]
    egress.configure(metrics=port.address)

    assert "cannot listen" in egress("restart", code=1).stderr

    assert egress.status()["pid"] == before
    assert proxy.get(f"https://{DOCS}/").status == 200


def test_a_daemon_whose_state_is_deleted_ends_and_spares_its_successor(egress, proxy, upstream):
    old = family_of(egress.status()["pid"])
    stream = OpenStream(proxy, upstream, API, bearer(proxy.tokens["ACME_KEY"]))
    os.kill(old[0], signal.SIGSTOP)  # so that the successor is there first
    try:
        shutil.rmtree(egress.state)
        egress.serve()
        successor = egress.status()["pid"]
        os.kill(old[0], signal.SIGCONT)
        wait_until_gone(*old)
    finally:
        if is_alive(old[0]):
            os.kill(old[0], signal.SIGKILL)

    stream.expect_cut()
    assert egress.status()["pid"] == successor
    assert is_served(egress, DOCS)


def test_a_daemon_whose_state_is_deleted_does_not_make_it_anew(egress, proxy):
    old = family_of(egress.status()["pid"])
    try:
        shutil.rmtree(egress.state)
        wait_until_gone(*old)
    finally:
        if is_alive(old[0]):
            os.kill(old[0], signal.SIGKILL)

    assert not egress.state.exists()


# Random interleavings. The model is a set of switches, each of which one command turns on and
# another off. In a round, several commands start within moments of each other.


class Allowance:
    def __init__(self, host: str):
        self.host, self.is_on = host, False

    def flip(self, egress):
        return egress("allow", *["--remove"] * self.is_on, self.host, code=None)

    def is_in_force(self, proxy) -> bool:
        return proxy.get(f"https://{self.host}/").status == 200


class Protection:
    """No command turns this one off."""

    is_on = False

    def flip(self, egress):
        return egress("protect", "OTHER_KEY", "evilcdn.acme.test", code=None)

    def is_in_force(self, proxy) -> bool:
        token = proxy.tokens.get("OTHER_KEY")
        return proxy.get("https://evilcdn.acme.test/", bearer(token) if token else {}).status == 200


class Minting:
    def __init__(self, name: str):
        self.name, self.is_on, self._token = name, False, None

    def flip(self, egress):
        if self.is_on:
            return egress("token", "revoke", self.name, code=None)
        done = egress("token", "mint", self.name, "--only", "ACME_KEY", "--json", code=None)
        if done.returncode == 0:
            self._token = json.loads(done.stdout)["ACME_KEY"]
        return done

    def is_in_force(self, proxy) -> bool:
        return bool(self._token) and proxy.get(f"https://{API}/", bearer(self._token)).status == 200


class Interleaving:
    def __init__(self, egress, seed: int):
        self.egress, self.random = egress, random.Random(seed)
        self.minted = [Minting("ada"), Minting("bob")]
        self.switches = [*self.minted, Protection(), Allowance(DENIED), Allowance("acme.test")]
        self.is_calm = True  # nobody kills the daemon in this round

    def flip(self, switch) -> None:
        done = switch.flip(self.egress)
        assert done.returncode == 0 or not self.is_calm, done.stderr
        if done.returncode == 0:
            switch.is_on = not switch.is_on or isinstance(switch, Protection)
        if self.is_calm:
            assert switch.is_in_force(self.egress.proxy()) == switch.is_on, done.args

    def command(self, *arguments) -> None:
        self.egress(*arguments, code=0 if self.is_calm else None)

    def kill(self, pid: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def play_round(self) -> None:
        steps = [partial(self.flip, switch) for switch in self.random.sample(self.switches, 3)]
        others = [["restart"], ["start"], ["reload"], ["run", "--backend", "local", "true"]]
        steps += [partial(self.command, *other) for other in self.random.sample(others, 2)]
        self.is_calm = self.random.random() < 0.5
        if not self.is_calm:
            steps.append(partial(self.kill, self.egress.status()["pid"]))

        def after(delay: float, step) -> None:
            time.sleep(delay)
            step()

        with ThreadPoolExecutor(len(steps)) as pool:
            list(pool.map(after, [self.random.uniform(0, 0.06) for _ in steps], steps))

    def check(self) -> None:
        self.egress("start")
        proxy = self.egress.proxy()
        holders = json.loads(self.egress("token", "ls", "--json").stdout)
        assert [each.is_in_force(proxy) for each in self.switches] == [
            each.is_on for each in self.switches
        ]
        assert {holder["name"] for holder in holders if holder["kind"] == "minted"} == {
            each.name for each in self.minted if each.is_on
        }


@pytest.mark.parametrize("seed", range(int(os.environ.get("HERMES_EGRESS_SEEDS", "3"))))
def test_random_interleavings_agree_with_a_model(egress, seed):
    egress.serve(DEFAULT_KEYS | {"OTHER_KEY": OTHER_KEY}, listen=f"127.0.0.1:{free_port()}")
    interleaving = Interleaving(egress, seed)

    for _ in range(12):
        interleaving.play_round()
        interleaving.check()

    egress("restart")  # what is on disk agrees too
    interleaving.check()
