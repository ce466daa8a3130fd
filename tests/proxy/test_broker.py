"""What a subverted worker gains by asking the supervisor: no route, no leaf and no silence.

The worker is a real one, as confined as any, which the test makes say and call what it likes."""

import fcntl
import json
import os
import signal
import socket
import ssl
from contextlib import suppress

import pytest
from cryptography import x509

from harness import puppet
from harness.approving import Watcher
from harness.backends import Bwrap
from harness.client import strict_context
from harness.egress import DEFAULT_KEYS
from harness.keys import bearer, make_key
from harness.launcher import port_of
from harness.neighbours import Neighbour
from harness.processes import wait_until_gone
from harness.puppet import message, number, text, want_connection
from harness.records import append, record
from harness.upstream import API, DENIED, DOCS, PLAIN
from harness.waiting import wait_for
from http1 import Message


def outcomes(egress, count: int) -> list[tuple]:
    return [(entry["host"], entry["code"]) for entry in egress.connections(count)]


# Routes


def test_the_broker_dials_only_what_that_sandbox_may_reach(egress, puppets, upstream, port):
    egress.serve(allow=["*.cdn.acme.test"], deny=["eu.cdn.acme.test"])
    Bwrap(egress).shell(["--allow", DENIED, "--host-port", port_of(port)])
    worker = Neighbour(egress, "--only", "none").worker
    asked = [(DENIED, 443), (API, 443), ("eu.cdn.acme.test", 443), ("a.b.cdn.acme.test", 8443)]
    asked += [(name, int(port_of(port))) for name in ("127.0.0.1", "localhost")]

    puppets.say(worker, b"".join(want_connection(*each) for each in asked))

    assert [entry["decision"] for entry in egress.connections(6)] == ["deny"] * 6
    assert upstream.connections == 0
    port.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        port.listener.accept()

    puppets.say(worker, want_connection("a.b.cdn.acme.test"))
    assert egress.connections(7)[-1]["address"] == upstream.address


def test_a_narrowed_rule_reaches_the_broker(egress, puppets, proxy):
    (worker,) = egress.status()["workers"]
    assert proxy.get(f"https://{DOCS}/").status == 200

    egress("allow", "--remove", DOCS)
    puppets.say(worker, want_connection(DOCS))

    assert outcomes(egress, 2) == [(DOCS, None), (DOCS, "host_not_allowed")]


def test_one_yes_opens_one_host_for_a_moment(egress, puppets, clock, upstream):
    egress.environment["LD_PRELOAD"] += f" {clock.environment['LD_PRELOAD']}"
    proxy, watcher = egress.serve(unknown_hosts="ask"), Watcher(egress)
    (worker,) = egress.status()["workers"]
    connection = proxy.tunnel(DENIED)
    connection.send_request("GET", "/")
    question = watcher.next()
    puppets.say(worker, want_connection(DENIED))
    egress.connections(1)

    egress("approve", question["id"], "--once")
    assert connection.response().status == 200
    puppets.say(worker, want_connection("cdn.acme.test"))
    egress.connections(3)
    clock.shift(31)
    puppets.say(worker, want_connection(DENIED))

    decisions = [entry["decision"] for entry in egress.connections(4)]
    assert decisions == ["deny", "allow", "deny", "deny"]
    assert upstream.connections == 1


def test_only_an_allowed_name_is_resolved_and_its_address_is_vetted(egress, puppets, network):
    network.dns.records[DOCS] = ["127.0.0.1"]
    egress.serve()
    (worker,) = egress.status()["workers"]

    puppets.say(worker, want_connection("stolen-data.acme.test") + want_connection(DOCS))

    assert [code for _, code in outcomes(egress, 2)] == ["host_not_allowed", "address_not_allowed"]
    assert set(network.dns.questions) == {DOCS}


def test_a_worker_gains_no_look_ups_by_asking_for_more_or_by_dying(egress, puppets, network):
    egress.environment["RES_OPTIONS"] = "timeout:30 attempts:5"
    names = [f"{count}.slow.test" for count in range(24)]
    network.dns.ignored.update(names)
    egress.serve(allow=[DOCS, "*.slow.test"])
    bystander = Neighbour(egress)

    def ask(wanted: list[str]) -> int:
        (worker,) = wait_for("a worker", lambda: [*filter(None, egress.status()["workers"])])
        egress("reload")  # which returns once that worker serves
        puppets.say(worker, b"".join(map(want_connection, wanted)))
        return worker

    first = ask(names[:16])
    wait_for("the look-ups", lambda: set(network.dns.questions) == set(names[:8]))
    egress.kill_worker(first)
    second = ask(names[16:])

    assert bystander.proxy.get(f"https://{DOCS}/").refusal == (502, "upstream_unreachable")
    assert set(network.dns.questions) & set(names) == set(names[:8])

    egress.harm_worker(second, 0)
    for _ in range(11):
        puppets.say(second, want_connection(names[0]) * 70)
    wait_until_gone(second)


def serve_behind(egress, parent, **sections):
    upstream = {"proxy": f"http://{parent.address}", "proxy_auth": {"env": "PROXY_AUTH"}}
    keys = DEFAULT_KEYS | {"PROXY_AUTH": f"corp:{make_key('parent')}"}
    return egress.serve(keys, upstream=upstream, **sections)


def test_a_worker_never_gets_a_fresh_connection_to_the_parent_proxy(egress, puppets, port):
    serve_behind(egress, port, allow=["far.acme.test"])
    (worker,) = egress.status()["workers"]

    puppets.say(worker, want_connection("127.0.0.1", int(port_of(port))))
    puppets.say(worker, want_connection(DENIED, 80, b"GET", b"/"))
    assert [entry["decision"] for entry in egress.connections(2)] == ["deny", "deny"]

    puppets.say(worker, want_connection("far.acme.test"))
    assert Message(*port.accept().read_head()).start_line == "CONNECT far.acme.test:443 HTTP/1.1"
    puppets.say(worker, want_connection("far.acme.test", 80, b"GET", b"/a"))
    start = port.accept().read_to_end()
    assert start.startswith(b"GET http://far.acme.test/a HTTP/1.1\r\nConnection: close\r\n")


def test_plain_requests_through_the_parent_share_no_connection(egress, port):
    connection = serve_behind(egress, port, allow=[PLAIN]).connect(PLAIN)

    for path in ("/first", "/second"):
        connection.send_request("GET", f"http://{PLAIN}{path}")
        parent = port.accept()
        assert Message(*parent.read_head()).start_line.endswith(f"{path} HTTP/1.1")
        parent.send(b"HTTP/1.1 204 No Content\r\n\r\n")
        assert connection.response_head().status == 204
        assert parent.read_to_end() == b""


def test_more_connections_than_may_be_asked_for_at_once_wait_their_turn(egress, upstream):
    proxy = egress.serve(allow=[PLAIN])
    supervisor = egress.status()["pid"]
    clients = [proxy.connect(PLAIN) for _ in range(800)]

    os.kill(supervisor, signal.SIGSTOP)
    try:
        for client in clients:
            client.send_request("GET", f"http://{PLAIN}/")
        assert proxy.get(f"http://{DENIED}/").status == 403
    finally:
        os.kill(supervisor, signal.SIGCONT)

    assert {client.response().status for client in clients} == {200}


def test_a_line_that_the_parent_may_not_get_costs_no_worker(egress, port):
    connection = serve_behind(egress, port, allow=[PLAIN]).connect(PLAIN)
    workers = egress.status()["workers"]

    connection.send_request("connect", f"http://{PLAIN}/")

    assert connection.response().status == 400
    assert egress.status()["workers"] == workers


@pytest.fixture
def silent_host(egress):
    """Its backlog is full, so a connection to it hangs."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        egress.pins[PLAIN] = "{}:{}".format(*listener.getsockname())
        yield PLAIN


def hang(proxy, host: str, count: int) -> list:
    clients = [proxy.connect(host) for _ in range(count)]
    for client in clients:
        client.send_request("GET", f"http://{host}/")
    assert proxy.get(f"http://{DENIED}/").status == 403
    return clients


def test_a_host_that_does_not_answer_delays_no_other(egress, silent_host):
    proxy = egress.serve(allow=[silent_host, DOCS])
    clients = hang(proxy, silent_host, 530)

    assert proxy.get(f"https://{DOCS}/").status == 200
    assert "upstream_timeout" not in egress("logs", "--connections").stdout
    for client in clients:
        client.socket.close()


def test_busy_workers_leave_descriptors_for_a_quiet_one(egress, puppets, silent_host):
    egress.program = ["prlimit", "--nofile=1024:1024", *egress.program]
    egress.serve(allow=[silent_host])
    quiet, *busy = (Neighbour(egress) for _ in range(4))

    for worker in [neighbour.worker for neighbour in busy] * 10:
        puppets.say(worker, want_connection(silent_host, 80) * 50)
    assert "overloaded" in {entry["code"] for entry in egress.connections(1200)}

    assert quiet.is_served()


def test_a_once_is_good_for_two_connections_and_renews_no_other(egress, puppets, clock):
    egress.environment["LD_PRELOAD"] += f" {clock.environment['LD_PRELOAD']}"
    proxy = egress.serve(unknown_hosts="ask")
    (worker,) = egress.status()["workers"]
    for seconds, host in [(0, DENIED), (25, "cdn.acme.test")]:
        clock.shift(seconds)
        watcher = Watcher(egress)
        connection = proxy.tunnel(host)
        connection.send_request("GET", "/")
        egress("approve", watcher.next()["id"], "--once")
        assert connection.response().status == 200

    clock.shift(40)
    puppets.say(worker, want_connection(DENIED) + want_connection("cdn.acme.test") * 3)

    made = [entry["host"] for entry in egress.connections(6) if entry["decision"] == "allow"]
    assert made == [DENIED, "cdn.acme.test", "cdn.acme.test"]


# Leaves


def is_trusted(proxy, bundle, host: str) -> bool:
    proxy.tls = strict_context(bundle)
    try:
        proxy.tunnel(host)
    except ssl.SSLCertVerificationError:
        return False
    return True


@pytest.mark.parametrize("host", [API, DENIED])
def test_a_workers_leaves_are_trusted_by_its_own_clients_alone(egress, proxy, host):
    first, second = Neighbour(egress), Neighbour(egress)
    bundles = [egress.state / "bundle.pem", first.bundle, second.bundle]
    proxies = [proxy, first.proxy, second.proxy]

    trust = [[is_trusted(served, bundle, host) for bundle in bundles] for served in proxies]

    assert trust == [[True, False, False], [False, True, False], [False, False, True]]


def test_no_two_workers_share_a_key(egress, proxy):
    def key_of(served) -> int:
        leaf = x509.load_der_x509_certificate(served.tunnel(API).socket.getpeercert(True))
        return leaf.public_key().public_numbers().x

    assert len({key_of(each) for each in (proxy, *(Neighbour(egress).proxy for _ in "ab"))}) == 3


def test_a_sandboxs_ca_lasts_through_a_restart_and_ends_with_the_daemons(egress, proxy):
    neighbour = Neighbour(egress)
    egress.kill_worker(neighbour.worker)
    assert neighbour.is_served()
    egress("restart")
    assert neighbour.proxy.get(f"https://{DENIED}/").refusal == (403, "host_not_allowed")

    egress("rotate-ca", "--yes")

    assert not is_trusted(neighbour.proxy, neighbour.bundle, API)
    assert Neighbour(egress).is_served()


# Records


def test_each_connection_is_recorded_once_and_honest_ones_raise_no_alarm(egress, proxy, upstream):
    held = proxy.tunnel(API)
    held.send_request("GET", "/held")
    upstream.take()
    for _ in range(3):
        assert proxy.get(f"https://{DOCS}/").status == 200

    assert outcomes(egress, 2) == [(API, None), (DOCS, None)]
    assert upstream.address in egress("logs", "--connections", "--host", DOCS).stdout
    egress("stop")
    assert [entry.get("note") for entry in egress.audit(4)] == [None] * 4


def test_a_connection_without_a_request_shows_in_the_audit_log(egress, puppets, proxy, upstream):
    held = proxy.tunnel(API)
    held.send_request("GET", "/held")
    upstream.take()
    (worker,) = egress.status()["workers"]

    puppets.say(worker, want_connection(DOCS))

    (entry,) = egress.audit(1)
    assert (entry["host"], entry["port"], entry["note"]) == (DOCS, 443, "no_request")
    assert "no_request" in egress("logs").stdout


def test_a_killed_worker_leaves_a_record_of_every_exchange(egress, proxy, upstream):
    neighbour = Neighbour(egress)
    worker, held = neighbour.worker, neighbour.proxy.tunnel(API)
    held.send_request("GET", f"/held/{neighbour.token}/{'x' * 3000}", bearer(neighbour.token))
    upstream.take()
    connection = neighbour.proxy.tunnel(DOCS)
    for path in ("/a", "/b", "/c"):
        connection.get(path)

    egress.kill_worker(worker)

    entries = egress.audit(4)
    (cut,) = [entry for entry in entries if entry["host"] == API]
    assert (cut["sandbox"], cut["credential"]) == (neighbour.name, "ACME_KEY")
    assert (cut["note"], cut["complete"]) == ("worker_died", False)
    assert cut["path"].startswith("/held/")
    assert neighbour.token not in json.dumps(entries)
    assert {entry["path"] for entry in entries} == {cut["path"], "/a", "/b", "/c"}


@pytest.mark.parametrize("log", ["audit.log", "connections.log"])
def test_a_flood_rotates_away_only_its_own_records(egress, puppets, log):
    egress.serve(limits={"audit_bytes": "8KiB", "audit_files": 2})
    quiet, noisy = Neighbour(egress), Neighbour(egress)
    assert quiet.is_served()
    egress.audit(1, log)
    texts = b"".join(map(text, (b"GET", DOCS.encode(), b"/", b"", quiet.name.encode())))
    forged = number(0) * 2 + texts + number(443) + number(0) * 6 + text(b"")

    worker = noisy.worker
    for _ in range(20):
        puppets.say(worker, message(puppet.AUDIT, forged * 20) + want_connection(DENIED) * 20)
    egress("stop")

    flags = ["--connections"] * (log == "connections.log")
    assert API in egress("logs", "--sandbox", quiet.name, *flags).stdout
    assert egress("logs", "--sandbox", noisy.name, *flags).stdout.count("\n") > 40
    files = sorted(egress.state.glob(f"{log}*"))
    assert [file.name for file in files] == [log, f"{log}.1", f"{log}.2"]
    assert max(file.stat().st_size for file in files) <= 8192


def test_rotation_keeps_the_records_that_an_earlier_release_wrote(egress):
    egress.configure()
    for age, name in [(".3", "oldest"), (".2", "older"), (".1", "old"), ("", "new")]:
        append(egress, record(sandbox=name), name=f"audit.log{age}")
    connection = egress.serve(limits={"audit_bytes": "4KiB", "audit_files": 1}).tunnel(DOCS)

    for _ in range(100):
        connection.get("/")
    egress("stop")

    names = [json.loads(line)["sandbox"] for line in egress("logs", "--json").stdout.splitlines()]
    assert names[:5] == ["oldest", "older", "old", "new", "shared"]


# daemon.log


def test_a_worker_writes_to_the_log_only_as_itself_and_not_without_end(egress, puppets, proxy):
    neighbour = Neighbour(egress)
    worker = neighbour.worker
    lines = b"2026-01-01T00:00:00.000Z [1] stopped\x1b[2J\r\n" + b"x\n" * 2000

    for _ in range(4):
        puppets.call(worker, "write", 2, lines, len(lines))

    wait_for("the limit", lambda: "writes too much" in egress.log)
    egress("stop")
    assert f"the worker of {neighbour.name}: 2026-01-01" in egress.log
    assert egress.log.replace("\n", "").isprintable()
    assert len(egress.log) < 100000


def test_the_daemons_log_rotates(egress, proxy):
    with (egress.state / "daemon.log").open("a") as log:
        log.write(("x" * 1023 + "\n") * 4096)

    wait_for("the rotation", (egress.state / "daemon.log.1").exists)
    egress("reload")

    assert "reloaded" in egress.log
    assert len(egress.log) < 1000


def test_a_sandboxes_bundle_is_never_taken_for_the_systems_roots(egress, proxy):
    first = Neighbour(egress)
    own_ca = (egress.state / "sandboxes" / first.name / "ca.crt").read_text()

    egress("restart", env={"SSL_CERT_FILE": first.bundle})

    assert own_ca not in (egress.state / "bundle.pem").read_text()


def test_a_refused_connection_without_a_request_is_logged_as_denied(egress, puppets, proxy):
    (worker,) = egress.status()["workers"]

    puppets.say(worker, want_connection(DENIED))

    (entry,) = egress.audit(1)
    assert (entry["decision"], entry["code"]) == ("deny", "host_not_allowed")


def test_a_worker_killed_while_the_supervisor_lags_loses_no_record(egress, proxy):
    connection = proxy.tunnel(DOCS)
    connection.get("/")
    status, served = egress.status(), 1
    connection.socket.settimeout(1)

    os.kill(status["pid"], signal.SIGSTOP)
    try:
        with suppress(TimeoutError):  # once the worker waits for it
            while served < 2000:
                connection.get("/" + "x" * 1500)
                served += 1
        egress.harm_worker(status["workers"][0], signal.SIGKILL)
    finally:
        os.kill(status["pid"], signal.SIGCONT)

    assert len(egress.audit(served)) >= served > 50


def test_a_rotation_that_has_to_wait_holds_up_no_connection(egress):
    proxy = egress.serve(limits={"audit_bytes": "4KiB", "audit_files": 9})
    with (egress.state / "rotation.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        connection = proxy.tunnel(DOCS)
        for _ in range(60):
            connection.get("/")
        egress.audit(1)
        assert proxy.get(f"https://{API}/").status in (200, 401)
        assert egress.status()["running"]

    wait_for("every record", lambda: egress("logs", "--json").stdout.count("\n") == 61)


def test_following_a_log_of_one_older_file_repeats_nothing(egress):
    connection = egress.serve(limits={"audit_bytes": "4KiB", "audit_files": 1}).tunnel(DOCS)
    follower = egress.spawn("logs", "-f", "--json")

    for count in range(80):
        connection.get(f"/{count}")
        if count % 8 == 7:
            follower.expect(f'"/{count}".*\n')

    paths = [json.loads(line)["path"] for line in follower.transcript.splitlines()]
    assert paths == [f"/{count}" for count in range(80)]
