"""Once an exchange is over, a key is nowhere in a process's memory but in its guarded pages."""

import gzip
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness.egress import ACME
from harness.keys import ACME_KEY, bearer, masked
from harness.preload import preloaded
from harness.upstream import API, PLAIN
from harness.waiting import wait_for

pytestmark = pytest.mark.memory

MAPPING = re.compile(r"^(\w+)-(\w+) (....) .*?^VmFlags:(.*?)$", re.MULTILINE | re.DOTALL)
END_OF_KEY = ACME_KEY[-16:].encode()  # free() overwrites the start of a block
RETURN_ADDRESSES = 512  # bytes, at most, that the calls which wipe and wait leave on the stack


@pytest.fixture(autouse=True)
def freed_memory_stays(egress):
    """Otherwise the next allocation often covers up a block that was not wiped."""
    if os.geteuid() != 0:
        pytest.skip("only root can read the memory of a process that is not dumpable")
    egress.environment |= preloaded("no_reuse", egress.home)


def places_of_key(pid: int) -> tuple[int, list[str]]:
    """How often it is in guarded pages, and where else it is."""
    guarded, elsewhere = 0, []
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for mapping in MAPPING.finditer(Path(f"/proc/{pid}/smaps").read_text()):
            start, end, flags = int(mapping[1], 16), int(mapping[2], 16), mapping[4].split()
            is_guarded = {"lo", "dd"} <= set(flags)
            if "rd" not in flags or not (is_guarded or "wr" in flags):
                continue
            data = os.pread(memory.fileno(), end - start, start)
            guarded += data.count(END_OF_KEY) * is_guarded
            if not is_guarded and (at := data.find(END_OF_KEY)) >= 0:
                elsewhere.append(f"{mapping[0].splitlines()[0]}: {data[max(0, at - 90) : at]!r}")
    return guarded, elsewhere


def unused_stack_is_blank(pid: int) -> bool:
    """Whether the wipe reaches as deep as calls have gone, whichever processor this is."""
    call = Path(f"/proc/{pid}/syscall").read_text().split()
    if call == ["running"]:
        return False
    stack = re.search(r"(?m)^(\w+)-.*\[stack\]$", Path(f"/proc/{pid}/maps").read_text())
    start, end = int(stack[1], 16), int(call[-2], 16)
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        unused = os.pread(memory.fileno(), end - start, start)
    return len(unused.replace(b"\0", b"")) < RETURN_ADDRESSES


def assert_wiped(egress, records: int) -> None:
    egress.audit(records)
    status = egress.status()
    for pid in (status["pid"], *status["workers"]):
        guarded, elsewhere = places_of_key(pid)
        assert guarded, "the search does not even find the key where it belongs"
        assert elsewhere == []
        wait_for("a wiped stack", lambda pid=pid: unused_stack_is_blank(pid))


def echo_in_pieces(call):
    call.read_body()
    call.send_head(200, [("Set-Cookie", ACME_KEY), ("Transfer-Encoding", "chunked")])
    for piece in (f"{'.' * 500}{ACME_KEY[:8]}", f"{ACME_KEY[8:]} and {ACME_KEY}", "."):
        call.write(piece.encode())
    call.end([("X-Seen", ACME_KEY)])


def echo_compressed(call):
    body = gzip.compress(f"{'.' * 500}{ACME_KEY}".encode())
    call.reply(body, fields=[("Content-Encoding", "gzip")])


def echo_where_nothing_is_passed_on(call):
    call.read_body()
    call.reply(fields=[("Keep-Alive", f"{'.' * 12000}{ACME_KEY}")])


def stop_in_mid_head(call):
    call.stream.send(f"HTTP/1.1 200 OK\r\nX-Seen: {'.' * 500}{ACME_KEY}".encode())
    raise EOFError


def test_nothing_is_left_of_a_key_that_was_sent_or_echoed(egress, upstream, plain_upstream):
    places = ACME["in"] | {"body": ["key"]}
    credential = {"hosts": [API, PLAIN], "in": places, "plaintext": True}
    proxy = egress.serve(credentials={"ACME_KEY": credential})
    token, count = proxy.tokens["ACME_KEY"], 0
    headers = bearer(token) | {"Content-Type": "application/json"}
    body = json.dumps({"padding": "." * 500, "key": token}).encode()

    for server, origin in ((upstream, f"https://{API}"), (plain_upstream, f"http://{PLAIN}")):
        for answer in (
            echo_in_pieces,
            echo_compressed,
            echo_where_nothing_is_passed_on,
            stop_in_mid_head,
        ):
            server.routes["/"] = answer
            proxy.request("POST", f"{origin}/?key={token}", headers, body)
            assert server.last_key == ACME_KEY
            assert_wiped(egress, count := count + 1)

    egress("reload")
    assert_wiped(egress, count)


def test_nothing_is_left_of_a_key_after_an_http2_connection(egress, origin, proxy, token):
    connection = proxy.tunnel(API)
    connection.send_request("GET", f"/?key={token}", bearer(token))
    peer = origin.accept()
    call = peer.take()
    call.reply(f"{'.' * 500}{ACME_KEY}".encode(), fields=[("x-seen", ACME_KEY)])
    assert connection.response().header("x-seen") == masked(ACME_KEY)

    egress("reload")  # which closes the pooled connection, and so releases its tables

    assert_wiped(egress, 1)


@pytest.mark.parametrize("source", ["env", "file", "command"])
def test_nothing_is_left_of_a_key_that_was_read_again_on_a_signal(egress, source):
    """A signal's frame saves the registers, and a source's thread leaves its stack behind."""
    file = egress.home / "acme.key"
    file.write_text(ACME_KEY)
    where = {"env": "ACME_KEY", "file": str(file), "command": ["cat", str(file)]}[source]
    egress.serve(credentials={"ACME_KEY": ACME | {"source": {source: where}}})

    for count in (1, 2):
        os.kill(egress.status()["pid"], signal.SIGHUP)
        wait_for("the reload", lambda count=count: egress.log.count("reloaded") == count)

    assert_wiped(egress, 0)
