"""The `metrics` listener serves Prometheus text and a health check."""

import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from harness.keys import ACME_KEY, bearer
from harness.streams import OpenStream
from harness.tools import find_tool
from harness.upstream import API, DENIED
from harness.waiting import PATIENCE, wait_for
from provider import GREETING

ANY_PORT = "127.0.0.1:0"


def fetch(address, path, method="GET"):
    url = f"http://{address}{path}"
    return httpx.request(method, url, trust_env=False, verify=False, timeout=PATIENCE)


def samples(address):
    text = fetch(address, "/metrics").text
    return {
        name: float(value) for name, value in re.findall(r"(?m)^hermes_egress_(\S+) (\S+)$", text)
    }


def connect(address):
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def test_exchanges_are_counted_in_text_that_promtool_accepts(egress, upstream):
    upstream.routes["/echo"] = lambda call: call.reply(ACME_KEY.encode())
    proxy = egress.serve(metrics=ANY_PORT, workers=2)
    token, address = proxy.tokens["ACME_KEY"], egress.status()["metrics"]
    proxy.request("POST", f"https://{API}/", bearer(token), b"12345")
    proxy.get(f"https://{API}/echo", bearer(token))
    proxy.get(f"https://{DENIED}/")
    egress.audit(3)

    text = fetch(address, "/metrics").text

    command = [find_tool("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    keyed, keyless = 'sandbox="shared",credential="ACME_KEY"', 'sandbox="shared",credential=""'
    expected = {
        f'requests_total{{{keyed},decision="allow",code=""}}': 2,
        f'requests_total{{{keyless},decision="deny",code="host_not_allowed"}}': 1,
        f"up_bytes_total{{{keyed}}}": 5,
        f"down_bytes_total{{{keyed}}}": len(GREETING) + len(ACME_KEY),
        f"scrubbed_total{{{keyed}}}": 1,
        f'request_duration_seconds_bucket{{{keyed},le="600"}}': 2,
        f"request_duration_seconds_count{{{keyless}}}": 0,
        'key_ready{credential="ACME_KEY"}': 1,
        "audit_lost_total": 0,
    }
    assert samples(address).items() >= expected.items()
    assert not any(private in text for private in (ACME_KEY, token, DENIED))


def test_the_health_check_answers_despite_idle_and_stray_visitors(egress):
    egress.serve(metrics=ANY_PORT)
    address = egress.status()["metrics"]

    with ExitStack() as idle:
        for _ in range(40):
            idle.enter_context(connect(address)).sendall(b"GET /")
        health = fetch(address, "/healthz")

    assert (health.status_code, health.text) == (200, "ok\n")
    for method, path in (("GET", "/"), ("GET", "/metricsx"), ("POST", "/metrics")):
        assert fetch(address, path, method).status_code == 404


def test_the_health_check_fails_while_the_daemon_finishes_its_streams(egress, upstream):
    stream = OpenStream(egress.serve(metrics=ANY_PORT), upstream, API)
    status = egress.status()

    os.kill(status["pid"], signal.SIGTERM)

    wait_for("a failing check", lambda: fetch(status["metrics"], "/healthz").status_code == 503)
    assert fetch(status["metrics"], "/healthz").text == "not serving\n"
    assert stream.carry() == "more"


@pytest.mark.heavy
def test_a_reload_opens_keeps_and_closes_the_listener(egress, proxy):
    assert egress.status()["metrics"] is None
    egress.configure(metrics=ANY_PORT)
    egress("reload")
    address = egress.status()["metrics"]
    assert address in egress("status").stdout
    proxy.get(f"https://{DENIED}/")
    egress.audit(1)
    before = samples(address)

    egress("reload")
    assert samples(address) == before

    egress.configure()
    egress("reload")
    with pytest.raises(ConnectionRefusedError):
        connect(address)


@pytest.mark.heavy
def test_a_taken_port_stops_the_start_by_name(configured, upstream):
    configured.configure(metrics=upstream.address)

    assert "`metrics`" in configured("start", code=1).stderr
