"""Every exchange leaves one JSON line, with no key, token or query in it."""

import re

from harness.keys import bearer
from harness.upstream import API, DENIED, DOCS
from provider import GREETING


def test_an_allowed_exchange_is_recorded_in_full(egress, proxy, token):
    proxy.request("POST", f"https://{API}/v1/chat?private=1", bearer(token), b"12345")

    (record,) = egress.audit(1)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", record.pop("time"))
    assert record.pop("ms") >= 0
    assert record == {
        "sandbox": "shared",
        "method": "POST",
        "host": API,
        "port": 443,
        "path": "/v1/chat",
        "status": 200,
        "decision": "allow",
        "code": None,
        "credential": "ACME_KEY",
        "bytes_up": 5,
        "bytes_down": len(GREETING),
        "complete": True,
        "scrubbed": False,
    }


def test_a_refusal_is_recorded_with_its_code(egress, proxy):
    proxy.get(f"https://{DENIED}/x")

    (record,) = egress.audit(1)
    expected = {"host": DENIED, "status": 403, "decision": "deny", "code": "host_not_allowed"}
    assert record.items() >= (expected | {"credential": None}).items()


def test_a_token_in_a_path_is_masked(egress, proxy, token):
    proxy.get(f"https://{DOCS}/before/{token}/after")

    (record,) = egress.audit(1)
    assert re.fullmatch("/before/.*/after", record["path"])
    assert token[-16:] not in record["path"]


def test_a_path_cannot_forge_a_record(egress, proxy):
    path = '/","decision":"forged\\'

    proxy.get(f"https://{DENIED}{path}")

    (record,) = egress.audit(1)
    assert (record["path"], record["decision"]) == (path, "deny")


def test_a_cut_stream_is_recorded_as_failed(egress, proxy, upstream):
    connection = proxy.tunnel(API)
    connection.send_request("GET", "/held")
    call = upstream.take()
    call.begin()
    call.write(b"start")
    next(connection.pieces(connection.response_head()))

    call.drop()

    (record,) = egress.audit(1)
    assert (record["bytes_down"], record["complete"]) == (5, False)
    assert record["code"].startswith("upstream_")


def test_several_workers_write_one_whole_line_for_each_exchange(egress):
    proxy = egress.serve(workers=2)
    paths = [f"/{number}" for number in range(20)]

    for path in paths:
        proxy.get(f"https://{DOCS}{path}")
    egress("stop")

    assert sorted(record["path"] for record in egress.audit(20)) == sorted(paths)
