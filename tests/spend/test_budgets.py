"""Budgets of holders and credentials, in both ledgers."""

import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from harness.backends import Bwrap, on
from harness.billing import CHAT, JSON, ask, cost_of, metered, mint, question, spend
from harness.clock import HOUR
from harness.keys import bearer
from harness.upstream import API
from harness.waiting import wait_for

EXCEEDED = (400, "budget_exceeded")
CURL = (
    f'curl -s https://{API}{CHAT} -H "Authorization: Bearer $ACME_KEY" '
    f"-H 'Content-Type: application/json' -d '{question(3000).decode()}'"
)


def admitted(proxy, token: str, use: int = 3000) -> int:
    """How many requests of about 30 cents pass before the first refusal."""
    answers = (ask(proxy, token, use) for _ in range(50))
    return next(n for n, each in enumerate(answers) if each.status != 200 and each.error)


def begin(proxy, token: str, body: bytes):
    client = proxy.tunnel(API)
    client.send_request("POST", CHAT, bearer(token) | JSON, body)
    return client


def test_a_minted_name_uses_its_whole_budget_and_is_told_how_to_raise_it(ledger, egress, biller):
    proxy = egress.serve(**metered(), ledger=ledger)
    ada, bob = mint(egress, "ada", "--budget", "1"), mint(egress, "bob")

    assert admitted(proxy, ada) == 4
    refused = ask(proxy, ada)
    assert refused.refusal == EXCEEDED
    assert "ada has spent $1.20 of its budget of $1.00" in refused.error["message"]
    assert ask(proxy, bob).status == 200

    egress(*re.search("hermes-egress (.*)", refused.error["message"])[1].split())
    assert admitted(proxy, ada) == 6
    egress("budget", "ada", "none")
    assert ask(proxy, ada).status == 200
    assert spend(egress)["usd"] == biller.bill


def test_spend_outlives_a_restart_but_not_its_name(ledger, egress, biller):
    proxy = egress.serve(**metered(), ledger=ledger)
    ada = mint(egress, "ada", "--budget", "0.5")
    assert admitted(proxy, ada) == 2

    egress("stop")
    egress("start")
    assert admitted(egress.proxy(), ada) == 0

    egress("token", "revoke", "ada")
    assert admitted(egress.proxy(), mint(egress, "ada", "--budget", "0.5")) == 2


@pytest.mark.parametrize(("period", "hours"), [("day", 24), ("month", 32 * 24)])
def test_a_credentials_budget_is_shared_and_starts_anew(
    ledger, egress, biller, clock, period, hours
):
    egress.environment |= clock.environment
    proxy = egress.serve(**metered(budget=f"1/{period}"), ledger=ledger)
    ada, bob = mint(egress, "ada"), mint(egress, "bob", "--budget", "100")
    ask(proxy, ada, 6000)

    assert admitted(proxy, bob) == 2
    message = ask(proxy, ada).error["message"]
    assert f"ACME_KEY has spent $1.20 of its budget of $1.00 a {period}" in message
    assert "egress.yaml, line" in message

    clock.shift(hours * HOUR, wall_only=True)
    proxy.tls.verify_flags |= 0x200000  # X509_V_FLAG_NO_CHECK_TIME
    assert admitted(proxy, ada) == 4


def test_a_request_waits_while_only_reservations_are_in_its_way(ledger, egress, upstream, biller):
    proxy = egress.serve(**metered(), ledger=ledger)
    ada = mint(egress, "ada", "--budget", "1")
    upstream.hold(CHAT)
    first = begin(proxy, ada, question(1, max_tokens=20_000))
    held = upstream.take()
    upstream.routes[CHAT] = biller.answer

    second = begin(proxy, ada, question(1))
    assert proxy.get(f"https://{API}/v1/models", bearer(ada)).status == 200
    assert [request.method for request in upstream.requests] == ["POST", "GET"]
    biller.answer(held)
    held.release()

    assert (first.response().status, second.response().status) == (200, 200)
    assert spend(egress)["usd"] == 2 * cost_of(1)


def test_many_at_once_pass_a_budget_by_less_than_one(ledger, egress, biller):
    proxy, biller.delay = egress.serve(**metered(), ledger=ledger, workers=3), 0.05
    ada = mint(egress, "ada", "--budget", "2")

    with ThreadPoolExecutor(40) as pool:
        statuses = list(pool.map(lambda _: ask(proxy, ada).status, range(40)))

    assert (statuses.count(200), statuses.count(400)) == (20, 20)
    assert spend(egress)["usd"] == biller.bill


@pytest.mark.parametrize(
    "options", [{}, {"stream_options": None}, {"stream_options": {"include_usage": False}}]
)
def test_usage_is_asked_for_and_kept_from_a_client_that_did_not_ask(egress, biller, options):
    proxy = egress.serve(**metered())
    free, ada = mint(egress, "free"), mint(egress, "ada", "--budget", "1")
    expected = ask(proxy, free, stream=True).body

    assert ask(proxy, ada, stream=True, **options).body == expected
    assert biller.questions[-1]["stream_options"] == {"include_usage": True}
    assert b"usage" in ask(proxy, ada, stream=True, stream_options={"include_usage": True}).body

    rows = {row["sandbox"]: row for row in spend(egress)["rows"]}
    assert (rows["ada"]["usd"], rows["ada"]["estimated"]) == (2 * cost_of(1000), False)
    assert rows["free"]["estimated"]


def test_a_whole_response_is_still_read_when_its_client_has_left(egress, upstream, biller):
    proxy = egress.serve(**metered(), workers=1)
    ada = mint(egress, "ada", "--budget", "100")
    upstream.hold(CHAT)
    client = begin(proxy, ada, question(7, max_tokens=50_000))
    held = upstream.take()

    client.close()
    proxy.get(f"https://{API}/v1/models", bearer(ada))  # by now the worker has seen that
    biller.answer(held)

    egress.audit(2)
    [row] = spend(egress)["rows"]
    assert (row["usd"], row["estimated"]) == (cost_of(7), False)


def test_a_cut_stream_costs_an_estimate_that_errs_high(egress, upstream):
    proxy = egress.serve(**metered())
    upstream.hold(CHAT)
    client = begin(proxy, mint(egress, "ada", "--budget", "100"), question(100_000, stream=True))
    held = upstream.take()
    held.read_body()
    held.begin()
    held.write(b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % (b"a" * 500))
    next(client.pieces(client.response_head()))

    client.close()

    assert egress.audit(1)[0]["estimated"]
    [row] = spend(egress)["rows"]
    assert row["estimated"]
    assert cost_of(500) < row["usd"] < cost_of(100_000) / 5


@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_a_reservation_that_a_crash_leaves_open_is_charged(ledger, egress, upstream, victim):
    proxy = egress.serve(**metered(), ledger=ledger, workers=1)
    ada, status = mint(egress, "ada", "--budget", "1"), egress.status()
    upstream.hold(CHAT)
    begin(proxy, ada, question(20_000))
    upstream.take()

    egress.kill_worker(status["workers"][0] if victim == "worker" else status["pid"])
    if victim == "supervisor":
        egress("start")

    client = begin(egress.proxy(), ada, question())
    client.socket.settimeout(60)  # It waits until the dead supervisor's lease has run out.
    assert client.response().refusal == EXCEEDED
    [row] = spend(egress)["rows"]
    assert row["estimated"]
    assert cost_of(20_000) <= row["usd"] < Decimal("2.01")


def test_run_stops_at_its_budget_warns_before_and_says_what_was_spent(egress, biller):
    egress.serve(**metered())

    done = Bwrap(egress).run(f"for i in 1 2 3 4 5; do {CURL}; done", ["--budget", "1"])

    assert len(biller.questions) == 4
    assert done.stdout.count("budget_exceeded") == 1
    assert done.stderr.count("has spent $0.90 of its budget of $1.00. To raise it") == 1
    assert done.stderr.endswith("has spent $1.20 of its budget of $1.00\n")


def test_the_warning_leaves_a_terminals_screen_alone(egress, biller):
    egress.serve(**metered(), sandbox={"budget": 0.35})
    terminal = egress.on_terminal(*Bwrap(egress).arguments("sh", "-c", f"{CURL}; read line"))

    terminal.expect(r"\x1b\]9;[^\x07\x1b]*has spent \$0.30 of its budget of \$0.35")
    assert "has spent" not in re.sub(r"\x1b\][^\x07]*\x07", "", terminal.output)
    terminal.type("\n")

    terminal.expect(r"hermes-egress: \S+ has spent \$0.30")
    assert terminal.wait() == 0


@on("docker")
def test_a_running_sandboxs_budget_is_changed_and_remembered(egress, backend, biller):
    egress.serve(**metered())
    box, script = backend, f"while read line; do {CURL}; echo; done"
    flags = ["--name", "dev"]
    running = egress.spawn(*box.arguments("sh", "-c", script, flags=[*flags, "--budget", "0"]))
    running.type("\n")
    running.expect("hermes-egress budget dev 1")

    egress("budget", "dev", "0.2")
    running.type("\n\n")
    running.expect(r"Hello.*\n.*of its budget of \$0.20")
    running.process.stdin.close()
    running.wait()

    assert "dev has spent $0.30 of its budget of $0.20" in box.run(CURL, flags).stdout
    assert len(biller.questions) == 1


def test_a_budget_that_is_set_meanwhile_ends_a_request_that_was_not_reserved(egress, upstream):
    proxy = egress.serve(**metered())
    ada, client = mint(egress, "ada"), proxy.tunnel(API)
    client.send_request("POST", CHAT, bearer(ada) | JSON | {"Content-Length": "100"})
    wait_for("the request's head", lambda: upstream.requests)

    egress("budget", "ada", "0")

    assert "A budget was set" in client.response().error["message"]


@pytest.mark.parametrize("amount", ["five", "-1", "1e99", "1,5", "5/day"])
def test_an_amount_that_is_not_dollars_is_refused(egress, amount):
    egress.serve(**metered())
    mint(egress, "ada")

    for command in ("token", "mint", "bob", "--budget"), ("budget", "ada", "--"):
        assert "dollars" in egress(*command, amount, code=None).stderr
    assert "dollars" in egress("run", "--budget", amount, "true", code=None).stderr
    assert "bob" not in egress("token", "ls").stdout
    assert "neither a sandbox" in egress("budget", "nobody", "5", code=1).stderr
