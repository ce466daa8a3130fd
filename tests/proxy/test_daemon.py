"""The daemon's life: starting, stopping, reloading, and coming back from the worst."""

import json
import os
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, MARK, OTHER_KEY, bearer
from harness.processes import family_of, is_alive, kib, visible_text, wait_until_gone
from harness.upstream import API, DENIED, DOCS
from harness.waiting import wait_for


def test_status_describes_the_running_daemon_and_hides_tokens_unless_asked(egress):
    proxy = egress.serve(workers=2)
    status = egress.status()

    assert status["running"] is True
    assert len(status["workers"]) == 2
    assert set(status["workers"]) < set(family_of(status["pid"]))
    assert status["sandboxes"] == []
    assert egress.credentials()["ACME_KEY"].items() >= {"hosts": [API], "ready": True}.items()
    for flags in ([], ["--json"]):
        shown = egress("status", *flags).stdout
        assert proxy.address in shown
        assert proxy.tokens["ACME_KEY"] not in shown
    assert proxy.tokens["ACME_KEY"] in egress("status", "--show-tokens").stdout


def test_stop_ends_every_process_and_status_then_exits_3(egress, proxy):
    family = family_of(egress.status()["pid"])

    egress("stop")

    wait_until_gone(*family)
    assert json.loads(egress("status", "--json", code=3).stdout)["running"] is False
    with pytest.raises(ConnectionRefusedError):
        proxy.connect()


def test_starting_or_stopping_twice_is_harmless(egress, proxy):
    daemon = egress.status()["pid"]

    egress("start")
    assert egress.status()["pid"] == daemon

    egress("stop")
    egress("stop")


def test_starts_at_once_leave_one_daemon(configured):
    starts = [configured.spawn("start") for _ in range(3)]

    assert [start.wait() for start in starts] == [0, 0, 0]
    proxy = configured.proxy()
    assert all(proxy.address in start.transcript for start in starts)
    assert proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])).status == 200


def test_after_sigkill_the_workers_die_and_a_new_start_works(egress, proxy, token):
    family = family_of(egress.status()["pid"])

    os.kill(family[0], signal.SIGKILL)
    wait_until_gone(*family)

    egress("status", code=3)
    egress("start")
    assert egress.proxy().get(f"https://{API}/", bearer(token)).status == 200


def test_a_taken_port_fails_the_start_by_name(configured):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = "{}:{}".format(*other.getsockname())
        configured.configure(listen=address)

        assert address in configured("start", code=1).stderr
        configured("status", code=3)

    configured("start")
    assert configured.status()["listen"] == [address]


def test_it_listens_on_every_address_of_a_list_or_on_none(egress):
    proxy = egress.serve(listen=["127.0.0.1:0", "127.0.0.2:0"])

    addresses = egress.status()["listen"]
    assert [address.split(":")[0] for address in addresses] == ["127.0.0.1", "127.0.0.2"]
    for proxy.address in addresses:
        assert proxy.get(f"https://{DOCS}/").status == 200

    egress.configure(listen=[])
    egress("restart")
    assert egress.status()["listen"] == []


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_in_the_foreground_it_serves_until_a_signal(configured, ending):
    daemon = configured.spawn("start", "--foreground")
    wait_for("the daemon", lambda: configured.status().get("workers"))

    assert configured.proxy().get(f"https://{DOCS}/").status == 200
    daemon.process.send_signal(ending)
    assert daemon.wait() == 0


def test_stop_lets_an_exchange_finish_and_closes_idle_connections(egress, proxy, upstream):
    idle, busy = proxy.tunnel(API), proxy.tunnel(API)
    busy.send_request("GET", "/held")
    call = upstream.take()

    stop = egress.spawn("stop")
    assert idle.read_to_end() == b""
    call.reply(b"finished")

    assert busy.response().body == b"finished"
    assert stop.wait() == 0


def test_stop_cuts_a_stream_that_does_not_end(egress, proxy, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held")
    upstream.take().begin()
    response = connection.response_head()

    assert egress.spawn("stop").wait() == 0

    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        connection.read_body(response)
    assert [record["path"] for record in egress.audit(1)] == ["/held"]


def test_a_restart_keeps_the_ca_and_the_tokens(egress, proxy, token, upstream):
    daemon = egress.status()["pid"]

    egress("restart")

    assert egress.status()["pid"] != daemon
    proxy.address = egress.proxy().address
    assert proxy.get(f"https://{API}/", bearer(token)).status == 200
    assert upstream.last_key == ACME_KEY


@pytest.mark.parametrize("command", ["reload", "restart"])
@pytest.mark.parametrize("fault", ["egress.yaml", "OPENROUTER_API_KEY"])
def test_a_bad_config_or_a_lost_key_leaves_the_daemon_as_it_was(egress, proxy, command, fault):
    daemon = egress.status()["pid"]
    if fault == "egress.yaml":
        egress.configure(allow=[DENIED], nonsense=1)
    else:
        egress.configure(allow=[DENIED])
        egress.write_keys(ACME_KEY=ACME_KEY)

    done = egress(command, code=None)

    assert done.returncode in {1, 2}
    assert fault in done.stderr
    assert egress.status()["pid"] == daemon
    assert [proxy.get(f"https://{host}/").status for host in (DOCS, DENIED)] == [200, 403]


def test_a_reload_applies_to_connections_that_are_open(egress, proxy):
    connection = proxy.tunnel(DOCS)
    assert connection.get("/").status == 200

    egress.configure(allow=[])
    egress("reload")

    assert connection.get("/").refusal == (403, "host_not_allowed")


def test_a_key_is_replaced_under_a_looping_client_whose_token_stays(egress, proxy, token, upstream):
    connection = proxy.tunnel(API)
    statuses = [connection.get("/", bearer(token)).status]
    egress.write_keys(**DEFAULT_KEYS | {"ACME_KEY": OTHER_KEY})

    with ThreadPoolExecutor() as threads:
        reload = threads.submit(egress, "reload")
        while not reload.done():
            statuses.append(connection.get("/", bearer(token)).status)
        reload.result()
    statuses.append(connection.get("/", bearer(token)).status)

    assert set(statuses) == {200}
    assert upstream.requests[0].header("Authorization") == f"Bearer {ACME_KEY}"
    assert upstream.last_key == OTHER_KEY


def test_a_killed_worker_is_replaced_and_the_port_stays_open(egress, proxy, token):
    (worker,) = egress.status()["workers"]

    egress.kill_worker(worker)

    assert proxy.get(f"https://{API}/", bearer(token)).status == 200
    (successor,) = egress.status()["workers"]
    assert is_alive(successor)
    assert "ended unexpectedly" in egress.log


def test_a_stuck_worker_is_replaced_while_its_clients_wait(egress, proxy, token):
    (worker,) = egress.status()["workers"]

    egress.harm_worker(worker, signal.SIGSTOP)

    assert proxy.get(f"https://{API}/", bearer(token)).status == 200
    assert not is_alive(worker)


def test_keys_from_the_shell_are_in_no_process_listing(egress, upstream):
    egress.configure()
    egress("start", env=DEFAULT_KEYS)
    proxy = egress.proxy()
    proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"]))

    assert upstream.last_key == ACME_KEY
    for pid in family_of(egress.status()["pid"]):
        assert MARK not in visible_text(pid, "environ") + visible_text(pid, "cmdline")


@pytest.mark.memory
def test_keys_are_in_memory_that_is_locked_against_swapping(egress, proxy):
    status = egress.status()

    for pid in (status["pid"], *status["workers"]):
        assert kib(pid, "VmLck") > 0


@pytest.mark.parametrize("name", ["tokens.json", "ca.key", "ca.crt"])
def test_a_damaged_state_file_is_named_and_not_overwritten(egress, proxy, name):
    egress("stop")
    (egress.state / name).write_text("{ damaged")
    before = egress.snapshot()

    done = egress("start", code=None)

    assert done.returncode in {1, 2}
    assert name in done.stderr
    assert egress.snapshot() == before


def test_env_gives_the_same_variables_in_every_format(egress, proxy):
    variables = json.loads(egress("env", "--format", "json").stdout)
    script = egress("env").stdout + "\nenv -0"

    exported = subprocess.check_output(["sh", "-c", script], env={}, text=True).split("\0")
    listed = egress("env", "--format", "docker").stdout.splitlines()

    assert {f"{name}={value}" for name, value in variables.items()} <= set(exported)
    assert {line.partition("=")[0] for line in listed} == set(variables)
    assert variables.items() >= proxy.tokens.items()
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        assert variables[name] == f"http://{proxy.address}"
    assert variables["NO_PROXY"] == variables["no_proxy"]
    assert "::1" in variables["NO_PROXY"].split(",")
