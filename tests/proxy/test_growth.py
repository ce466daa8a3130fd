"""Many jobs, rules or files cost no more than their share, and hold up nobody else."""

import json
import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.keys import bearer, make_key
from harness.neighbours import Neighbour
from harness.processes import kib
from harness.streams import OpenStream
from harness.upstream import API
from harness.waiting import wait_for

# The variable sets a larger number. docs/performance.md has the figures for 5,000.
JOBS = int(os.environ.get("HERMES_EGRESS_JOBS", "250"))


@pytest.fixture
def identity(authority):
    """Each connection keeps the upstream's certificate, and the usual one has a hundred names."""
    return authority.issue([API])


@pytest.mark.memory
@pytest.mark.timeout(120 + JOBS)
def test_jobs_that_each_mint_and_hold_a_stream_share_one_policy(egress, upstream):
    keys = {f"KEY_{number}": make_key(str(number)) for number in range(100)}
    credentials = {name: {"hosts": [f"{name[4:]}.acme.test"]} for name in keys}
    rules = [f"{number}.cdn.acme.test" for number in range(10_000)]
    proxy = egress.serve(keys, credentials=credentials | {"KEY_0": {"hosts": [API]}}, allow=rules)
    (worker,) = egress.status()["workers"]
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    before, streams = kib(worker, "RssAnon"), []

    for job in range(JOBS):
        token = json.loads(egress("token", "mint", f"job-{job}", "--json").stdout)["KEY_0"]
        streams.append(OpenStream(proxy, upstream, API, bearer(token)))

    print("worker", kib(worker, "RssAnon"), "supervisor", kib(egress.status()["pid"], "RssAnon"))
    assert kib(worker, "RssAnon") - before < 4096 + 50 * JOBS  # KiB; 42 of them are TLS
    assert [stream.carry() for stream in streams] == ["more"] * JOBS
    egress("token", "revoke", "job-0")
    streams[0].expect_cut()
    assert streams[1].carry() == "more"


@pytest.mark.heavy
def test_the_daemon_serves_and_edits_while_it_deletes_an_abandoned_folder(egress, proxy, home):
    folder = home / "abandoned"
    folder.mkdir()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda number: (folder / str(number)).mkdir(), range(10_000)))
    sandboxes = egress.state / "sandboxes"
    sandboxes.mkdir(0o700, exist_ok=True)
    held = os.open(folder, os.O_RDONLY)
    whole = os.fstat(held).st_nlink

    folder.rename(sandboxes / "run-abandoned")
    while os.fstat(held).st_nlink == whole:
        time.sleep(0.001)
    egress("token", "mint", "ci")  # which needs the supervisor's loop and the state's lock
    left = os.fstat(held).st_nlink
    os.close(held)

    assert left > 0
    assert Neighbour(egress).is_served()
    wait_for("the deletion", lambda: len([*sandboxes.iterdir()]) == 1)
