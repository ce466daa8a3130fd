"""200 requests at once over three replicas, against a provider that keeps its own bill."""

import os
import random
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from decimal import Decimal

import pytest

from harness.billing import CHAT, JSON, cost_of, metered, mint, question, spend
from harness.client import Proxy
from harness.keys import ACME_KEY, bearer
from harness.processes import family_of
from harness.upstream import API
from harness.waiting import wait_for

SEEDS = range(int(os.environ.get("SEEDS", "2")))
BUDGET, MOST_USE = Decimal(12), 2000


class Replica:
    def __init__(self, egress, cleanup):
        self._egress, self._cleanup = egress, cleanup
        self.start()

    def start(self):
        self.daemon = self._egress.spawn("start", "--read-only")
        wait_for("a replica to serve", lambda: "serving" in self.daemon.errors)
        pid = self.daemon.process.pid
        sockets = subprocess.check_output(["ss", "-Hltnp"], text=True)
        address = re.search(rf"(127.0.0.1:\d+) .*pid={pid},", sockets)[1]
        self.proxy = Proxy(address, self._egress.state / "ca.crt", {}, socket.socket, self._cleanup)

    def kill_worker(self, dice):
        with suppress(ProcessLookupError, IndexError):
            os.kill(dice.choice(family_of(self.daemon.process.pid)[1:]), signal.SIGKILL)

    def kill_and_start(self, _):
        self.daemon.process.kill()
        self.daemon.process.wait()
        self.start()

    def stop(self):
        self.daemon.process.terminate()
        assert self.daemon.process.wait() == 0


def make_request(replicas, token: str, seed: str, has_faults: bool) -> int | None:
    """The status; None if the request was cut. One that the ledger missed is made again."""
    dice = random.Random(seed)
    body = question(dice.randint(1, MOST_USE), max_tokens=MOST_USE, stream=dice.random() < 0.5)
    hangs_up = has_faults and dice.random() < 0.2
    for _ in range(20):
        with (
            suppress(OSError, EOFError),
            closing(dice.choice(replicas).proxy.tunnel(API)) as client,
        ):
            client.socket.settimeout(dice.uniform(0.001, 0.3) if hangs_up else 60)
            client.send_request("POST", CHAT, bearer(token) | JSON, body)
            if (status := client.response().status) != 503:
                return status
        if hangs_up:
            break
        time.sleep(0.2)
    return None


@pytest.fixture
def team(redis, egress, biller):
    redis.start()
    biller.delay = 0.03
    egress.write_keys(ACME_KEY=ACME_KEY)
    egress.configure(**metered(), ledger=redis.url, workers=2)
    egress("setup", "--yes")
    egress("stop")
    token = mint(egress, "ada", "--budget", str(BUDGET))
    with ExitStack() as cleanup:
        yield [Replica(egress, cleanup) for _ in range(3)], token


def test_without_faults_the_ledger_is_the_bill(team, egress, biller):
    replicas, token = team

    with ThreadPoolExecutor(200) as pool:
        statuses = set(pool.map(lambda n: make_request(replicas, token, str(n), False), range(200)))
    for replica in replicas:
        replica.stop()

    assert statuses == {200, 400}
    assert BUDGET <= biller.bill < BUDGET + cost_of(MOST_USE)
    assert spend(egress)["usd"] == biller.bill


@pytest.mark.parametrize("seed", SEEDS)
def test_with_faults_the_budget_holds_and_the_ledger_errs_high(redis, team, egress, biller, seed):
    (replicas, token), dice = team, random.Random(seed)
    faults = [dice.choice(replicas).kill_worker for _ in range(3)]
    faults += [dice.choice(replicas).kill_and_start, lambda _: (redis.close(), redis.start())]
    dice.shuffle(faults)

    with ThreadPoolExecutor(200) as pool:
        statuses = pool.map(
            lambda n: make_request(replicas, token, f"{seed} {n}", True), range(200)
        )
        wait_for("the first request", lambda: biller.bill)
        for fault in faults:
            time.sleep(dice.uniform(0, 0.15))
            fault(dice)
        assert {200, None} <= set(statuses) <= {200, 400, None}

    # What is left of the budget can still be used.
    assert any(make_request(replicas, token, f"last {n}", False) == 400 for n in range(200))
    wait_for("the last charges", lambda: spend(egress)["usd"] >= biller.bill)
    for replica in replicas:
        replica.stop()
    assert biller.bill < BUDGET + cost_of(MOST_USE)
    assert spend(egress)["usd"] >= max(biller.bill, BUDGET)
