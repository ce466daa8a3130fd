"""This build meets a daemon, a state folder and a running sandbox that the last release made.

`make test-upgrade` builds that release and runs this file. `make test` does not collect it."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, bearer, make_key
from harness.launcher import CALL, ECHO_SERVER, NAMED, echoes, free_port, listed
from harness.neighbours import Neighbour
from harness.upstream import API, DENIED
from harness.waiting import wait_for

RELEASED = Path(os.environ["HERMES_EGRESS_RELEASED"]).resolve()


@contextmanager
def as_released(egress):
    ours, egress.program = egress.program, [str(RELEASED)]
    yield
    egress.program = ours


def mint(egress, name: str) -> str:
    return json.loads(egress("token", "mint", name, "--json").stdout)["ACME_KEY"]


def test_commands_work_with_the_old_daemon_and_a_restart_loses_nothing(egress):
    with as_released(egress):
        shared = egress.serve().tokens["ACME_KEY"]
        kept, revoked = mint(egress, "kept"), mint(egress, "revoked")

    new = mint(egress, "new")
    egress("token", "revoke", "revoked")
    egress("allow", DENIED)
    egress("run", "--backend", "local", "curl", "--fail", f"https://{DENIED}/")

    for _ in range(2):
        proxy, tokens = egress.proxy(), (shared, kept, new, revoked)
        statuses = [proxy.get(f"https://{API}/", bearer(token)).status for token in tokens]
        assert statuses == [200, 200, 200, 401]
        egress("restart")
    assert '"sandbox":"kept"' in egress("logs", "--json").stdout


def test_what_the_old_daemon_does_not_know_leads_to_a_restart(egress):
    with as_released(egress):
        egress.serve()
    egress.write_keys(**DEFAULT_KEYS, NVIDIA_API_KEY=make_key("nvidia"))

    assert "hermes-egress restart" in egress("setup", "--yes", code=1).stderr
    assert "another release" in egress("doctor", code=1).stdout

    egress("setup", "--yes", "--restart")
    assert egress.credentials()["NVIDIA_API_KEY"]["ready"]


@pytest.mark.parametrize("link", ["auto", "stream"])
def test_a_running_named_sandbox_goes_on(egress, launcher, upstream, link):
    port = free_port()
    published = ["-p", f"{port}:8000"] * (link == "auto")
    with as_released(egress):
        launcher.run(f"echo kept >/tmp/note; {ECHO_SERVER}", [*NAMED, "--link", link, *published])
        before = listed(egress)

    egress("restart")

    wait_for("the link", lambda: any(entry["linked"] for entry in egress.status()["sandboxes"]))
    assert launcher.run(f"{CALL} >/dev/null; cat /tmp/note", NAMED).stdout == "kept\n"
    assert upstream.last_key == ACME_KEY
    after = listed(egress)
    assert after.keys() == before.keys()
    assert after["dev"].items() >= before["dev"].items()  # a release may add fields
    assert not published or echoes(port)
    egress("sandbox", "rm", "--purge", "dev")


def test_a_sandbox_that_was_made_under_the_old_daemon_keeps_its_ca(egress):
    with as_released(egress):
        egress.serve()
    neighbour = Neighbour(egress)
    assert neighbour.is_served()

    egress("restart")

    assert neighbour.is_served()
    assert Path(Neighbour(egress).bundle).read_text() != Path(neighbour.bundle).read_text()
