"""Requests for unknown hosts that wait for `approve`."""

import json
import re
import time

import pytest
import yaml

from harness import http2
from harness.approving import Watcher, status_of
from harness.backends import Bwrap, put_on_path
from harness.egress import DEFAULT_CONFIG
from harness.keys import bearer
from harness.upstream import API, DENIED, DOCS
from harness.waiting import wait_for

CDN = "cdn.acme.test"
ASKING = ["--ask", "--name", "dev"]


@pytest.fixture
def proxy(egress):
    return egress.serve(unknown_hosts="ask")


@pytest.fixture
def shell(configured):
    return Bwrap(configured).shell(ASKING)


def send(proxy, host=CDN, path="/", method="GET", headers=(), body=None):
    connection = proxy.tunnel(host)
    connection.send_request(method, path, headers, body)
    return connection


def answers(egress) -> list[tuple]:
    records = egress.audit(1)
    return [(r["sandbox"], r["host"], r["approval"]) for r in records if "approval" in r]


def test_with_nobody_watching_it_is_refused_at_once_and_says_how_to_approve(proxy, upstream):
    response = proxy.get(f"https://{CDN}/")

    assert response.refusal == (403, "host_not_allowed")
    assert f"hermes-egress allow {CDN}" in response.error["message"]
    assert "hermes-egress approve" in response.error["message"]
    assert upstream.connections == 0


def test_without_the_setting_nothing_waits_for_a_watcher(egress):
    proxy = egress.serve()
    watcher = Watcher(egress)

    assert proxy.get(f"https://{CDN}/").refusal == (403, "host_not_allowed")
    watcher.program.close()
    assert watcher.program.output == ""


def test_once_admits_the_request_that_was_shown_and_no_other(egress, proxy, upstream):
    watcher = Watcher(egress)
    first = send(proxy, path="/first?secret=1", method="POST", body=b"x" * 50000)
    question = watcher.next()
    second = send(proxy, path="/second")
    assert proxy.get(f"https://{DOCS}/").status == 200
    assert upstream.connections == 1

    egress("approve", question.pop("id"), "--once")

    assert question == {
        "sandbox": "shared", "method": "POST", "host": CDN, "port": 443, "path": "/first",
    }  # fmt: skip
    assert first.response().status == 200
    assert upstream.last.body == b"x" * 50000
    assert watcher.answer("--deny")["path"] == "/second"
    assert second.response().refusal == (403, "approval_denied")
    assert answers(egress) == [("shared", CDN, "once"), ("shared", CDN, "no")]
    assert len(egress.audit(5)) == 5
    assert "answered: once" in egress("logs").stdout
    assert json.loads(egress("stats", "--json").stdout)["total"]["requests"] == 3


def test_requests_for_one_host_are_one_question_and_always_is_saved(egress, proxy):
    watcher = Watcher(egress)
    waiting = [send(proxy) for _ in range(10)]

    watcher.answer("--always")

    assert [connection.response().status for connection in waiting] == [200] * 10
    assert yaml.safe_load(egress.config.read_text())["allow"] == [DOCS, CDN]
    assert watcher.program.output.count("\n") == 1


def test_an_approval_moves_no_key(egress, proxy, upstream):
    watcher = Watcher(egress)
    connection = send(proxy, headers=bearer(proxy.tokens["ACME_KEY"]))

    watcher.answer("--once")

    assert connection.response().refusal == (403, "token_wrong_host")
    assert upstream.requests == []


def test_a_waiting_stream_delays_no_other_on_its_connection(egress, proxy, upstream):
    watcher, peer = Watcher(egress), http2.dial(proxy, CDN)
    first, second = peer.open(), peer.open()
    first.send_head(http2.request_fields("POST", "/first", CDN))
    first.write(b"early")
    question = watcher.next()
    second.send_head(http2.request_fields("GET", "/second", API), end=True)
    assert second.response().refusal[1] == "host_mismatch"

    egress("approve", question["id"], "--once")
    first.write(b" and late", end=True)

    assert first.response().status == 200
    assert upstream.last.body == b"early and late"


WAYS = {
    "connect": ["--http1.1"],
    "http2": ["--http2"],
    "direct": ["--noproxy '*'"],
    "socks": ['--proxy "socks5h://${HTTPS_PROXY#*//}"'],
}


@pytest.mark.parametrize("way", WAYS)
def test_an_answer_lasts_for_that_sandbox_alone(configured, shell, way):
    other, watcher = Bwrap(configured).shell(), Watcher(configured)
    shell.begin(status_of(CDN, *WAYS[way]))

    assert watcher.answer()["sandbox"] == "dev"

    assert shell.result().output == "200"
    assert shell(status_of(CDN)) == "200"
    assert other(status_of(CDN)) == "403"
    assert answers(configured) == [("dev", CDN, "sandbox")]


def test_a_sandbox_that_was_told_no_does_not_ask_again(configured, shell):
    watcher = Watcher(configured)
    shell.begin(status_of(CDN))
    watcher.answer("--deny")

    assert shell.result().output == "403"
    assert "said no" in shell(f"curl -sS https://{CDN}/")
    configured("allow", "--sandbox", "dev", CDN)
    assert shell(status_of(CDN)) == "200"


def test_the_user_is_told_once_and_a_later_approval_reaches_the_sandbox(configured):
    told = configured.home / "told"
    put_on_path(configured, "notify-send", f'echo "$3" >>{told}')
    shell = Bwrap(configured).shell(ASKING, env={"DBUS_SESSION_BUS_ADDRESS": "none"})

    for host in (CDN, CDN, DENIED):
        assert shell(status_of(host)) == "403"
    wait_for("two notices", lambda: told.exists() and DENIED in told.read_text())
    first, _ = told.read_text().splitlines()
    configured(*re.search(r"hermes-egress (allow --sandbox \S+ \S+)\.", first)[1].split())
    review = configured.on_terminal("allow", "--review")
    review.answer(f"{DENIED}.*Allow it", "y")
    review.answer("Allow it", "n")

    assert review.wait() == 0
    assert [shell(status_of(host)) for host in (CDN, DENIED)] == ["200", "200"]


def test_a_named_container_keeps_what_it_was_allowed(configured, launcher):
    assert launcher.run(status_of(CDN), ["--name", "dev"]).stdout == "403"
    configured("stop")

    configured("allow", "--sandbox", "dev", CDN)

    assert launcher.run(status_of(CDN), ["--name", "dev"]).stdout == "200"
    assert "no sandbox named" in configured("allow", "--sandbox", "other", CDN, code=1).stderr


def test_a_key_press_answers_on_a_terminal(configured, shell):
    terminal = configured.on_terminal("approve")
    terminal.expect("Waiting")
    for key, outcome, status in [("o", "this one request", "200"), ("n", "refused", "403")]:
        shell.begin(status_of(CDN, path="/guide"))
        terminal.expect(rf"dev asks to reach {CDN}\s+GET /guide\s+Allow it\?.*\(n\)o ")
        terminal.type(key)
        terminal.expect(outcome)
        assert shell.result().output == status

    assert "(p)roject" not in terminal.output
    terminal.type("\x04")
    assert terminal.wait() == 0
    assert terminal.echoes


def test_keys_typed_earlier_and_arrow_keys_answer_nothing(egress, proxy):
    terminal = egress.on_terminal("approve")
    terminal.expect("Waiting")
    terminal.type("a")
    connection = send(proxy)
    terminal.expect(r"\(n\)o ")
    terminal.type("\x1b[A")
    time.sleep(0.3)  # or the two would be read as one
    terminal.type("n")

    assert connection.response().refusal == (403, "approval_denied")


def test_a_sandboxes_text_cannot_forge_the_prompt(egress, proxy):
    terminal = egress.on_terminal("approve")
    terminal.expect("Waiting")
    lookalike = "d\u043ecs.acme.test".encode("idna").decode()
    send(proxy, lookalike, "/%1b[2J%0d\u202e".encode().decode("latin-1") + "x" * 3000)

    shown = terminal.expect(r"asks to reach (.*)Allow it")[1]

    assert shown.isascii()
    assert "\x1b" not in shown
    assert shown.startswith(f"{lookalike}\r\n")
    assert "may imitate" in shown
    assert len(shown) < 400


def test_a_sandbox_has_few_questions_open_and_few_in_a_minute(egress, proxy):
    watcher = Watcher(egress)
    for number in range(5):
        send(proxy, f"{number}.flood.test")
    questions = [watcher.next() for _ in range(5)]

    assert "asked too much" in send(proxy, "5.flood.test").response().error["message"]
    for question in questions:
        egress("approve", question["id"], "--deny")
    for number in range(15):
        send(proxy, f"{number}.more.test")
        watcher.answer("--deny")
    assert "asked too much" in send(proxy, "last.test").response().error["message"]


def test_no_answer_is_asked_for_what_none_could_open(egress):
    proxy = egress.serve(unknown_hosts="ask", deny=[DENIED], allow=[{"host": DOCS, "paths": "/a"}])
    Watcher(egress)

    assert proxy.get(f"https://{DENIED}/").refusal == (403, "host_denied")
    assert proxy.get(f"https://{DOCS}/b").refusal == (403, "rule_not_matched")


def test_a_rule_made_meanwhile_settles_a_waiting_request(egress, proxy):
    watcher = Watcher(egress)
    allowed, denied = send(proxy), send(proxy, DENIED)
    questions = [watcher.next(), watcher.next()]

    egress("allow", CDN)
    egress("deny", DENIED)

    assert allowed.response().status == 200
    assert denied.response().refusal == (403, "host_denied")
    for question in questions:
        assert "no request waits" in egress("approve", question["id"], "--once", code=1).stderr


def test_a_client_that_tries_again_takes_the_place_of_its_first_try(egress, proxy):
    watcher, first = Watcher(egress), send(proxy)
    question = watcher.next()
    first.close()
    egress.audit(1)
    second = send(proxy)
    assert proxy.get(f"https://{DOCS}/").status == 200

    egress("approve", question["id"], "--once")

    assert second.response().status == 200


def test_waiting_ends_when_the_watcher_leaves(egress, proxy):
    watcher = Watcher(egress)
    connection = send(proxy)
    question = watcher.next()

    watcher.program.close()

    assert "nobody answered" in connection.response().error["message"]
    assert "no request waits" in egress("approve", question["id"], "--once", code=1).stderr


def test_waiting_ends_after_a_minute(egress, clock):
    egress.environment |= clock.environment
    proxy, watcher = egress.serve(unknown_hosts="ask"), Watcher(egress)
    connection = send(proxy)
    watcher.next()

    clock.shift(61)

    assert "nobody answered" in connection.response().error["message"]


def test_a_question_ends_with_its_worker_or_its_client(egress, proxy, upstream):
    watcher = Watcher(egress)
    send(proxy).close()
    egress("approve", watcher.next()["id"], "--once")
    send(proxy, DENIED)
    question = watcher.next()

    egress.kill_worker(egress.status()["workers"][0])

    assert proxy.get(f"https://{DOCS}/").status == 200
    assert "no request waits" in egress("approve", question["id"], "--once", code=1).stderr


def test_the_name_is_not_resolved_before_a_yes(egress, network):
    proxy, watcher = egress.serve(unknown_hosts="ask"), Watcher(egress)
    connection = send(proxy, "unknown.test")
    question = watcher.next()
    assert network.dns.questions == []

    egress("approve", question["id"], "--once")

    assert connection.response().status == 502
    assert network.dns.questions


def test_nothing_inside_can_reach_the_socket_that_takes_answers(configured, shell):
    assert (configured.state / "control.sock").exists()
    assert shell(f"find /.hermes-egress {configured.home} -name 'control*' 2>&-; true") == ""


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "no terminal"),
        (["--json"], "--watch"),
        (["--once"], "give an ID"),
        (["0123abcd", "--once", "--deny"], "at most one"),
    ],
)
def test_misuse_is_explained(configured, arguments, advice):
    assert advice in configured("approve", *arguments, code=2).stderr


def test_the_shared_listener_is_no_sandbox_to_answer_for(egress, proxy):
    watcher = Watcher(egress)
    connection = send(proxy)
    question = watcher.next()

    assert "--once" in egress("approve", question["id"], code=2).stderr
    assert Watcher(egress).next() == question
    egress("approve", question["id"], "--once")
    assert connection.response().status == 200
    assert yaml.safe_load(egress.config.read_text())["allow"] == DEFAULT_CONFIG["allow"]
