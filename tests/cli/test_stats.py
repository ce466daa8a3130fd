"""`stats` sums up the audit log for each sandbox, credential and host."""

import json

import pytest

from harness.records import DENIAL, append, in_window, record, screen
from harness.upstream import API, DENIED, DOCS


def stats(egress, *flags):
    return json.loads(egress("stats", "--json", *flags).stdout)


def test_requests_bytes_and_errors_are_summed_for_each_name(egress):
    append(egress, record(90, sandbox="ci", bytes_up=5, bytes_down=70), name="audit.log.1")
    append(
        egress,
        record(sandbox="ci", status=503, bytes_up=1),
        record(sandbox="ci", complete=False, bytes_down=7),
        record(host=DOCS, credential=None, status=404),
        record(host=DENIED, **DENIAL),
    )

    summary = stats(egress)

    sums = {"errors": 2, "bytes_up": 6, "bytes_down": 77, "p50_ms": 1, "p95_ms": 1}
    assert summary["total"] == {"requests": 5, "denied": 1} | sums
    assert summary["credentials"] == [{"name": "ACME_KEY", "requests": 3, "denied": 0} | sums]
    assert [(row["name"], row["requests"]) for row in summary["sandboxes"]] == [
        ("ci", 3),
        ("shared", 2),
    ]
    assert [row["name"] for row in summary["hosts"]] == [API, DENIED, DOCS]
    for flags, count in {
        "--since 1h": 4,
        "--sandbox ci": 3,
        f"--host {DOCS}": 1,
        "--denied": 1,
    }.items():
        assert stats(egress, *flags.split())["total"]["requests"] == count


def test_latency_is_close_and_leaves_denials_out(egress):
    append(egress, *(record(ms=100 * step) for step in range(1, 101)))
    append(egress, *[record(ms=0, **DENIAL)] * 100)

    total = stats(egress)["total"]

    assert (total["p50_ms"], total["p95_ms"]) == pytest.approx((5000, 9500), rel=0.07)


def test_an_empty_log_sums_to_nothing(egress):
    assert egress("stats").stdout == "Requests: 0, denied: 0, errors: 0; 0 B up, 0 B down\n"
    assert stats(egress)["hosts"] == []


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.heavy
def test_the_tables_are_aligned_and_fit_the_window(egress, columns):
    large = {"bytes_up": 1023 * 1000 + 900, "bytes_down": 2**50, "ms": 10**8}
    append(egress, *[record(credential="OPENROUTER_API_KEY")] * 4)
    append(egress, record(host="long." * 20 + "test", **large))

    rows = [line for line in screen(egress, columns, "stats").splitlines()[1:] if line]

    assert set(map(len, rows)) == {columns}
    bars = {row.split()[0]: row.count("#") for row in rows}
    assert bars["OPENROUTER_API_KEY"] > bars["ACME_KEY"] > 0


@pytest.mark.heavy
def test_watching_redraws_within_the_window_as_records_come(egress):
    append(
        egress,
        *(record(**dict.fromkeys(("sandbox", "credential", "host"), f"n{n}")) for n in range(12)),
    )
    terminal = in_window(egress, 80, "stats", "--watch")
    terminal.expect("Requests: 12,")

    append(egress, record())

    terminal.expect("Requests: 13,")
    first = terminal.output.split("\x1b[H\x1b[J")[1]
    assert first.count("more, which --json lists") == 3
    assert first.count("\n") < 24
