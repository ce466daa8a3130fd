"""The two ledgers: what they keep, for how long, and what happens without them."""

import sqlite3
import stat
from contextlib import closing

import pytest

from harness.billing import ask, cost_of, metered, mint, spend
from harness.clock import HOUR
from harness.egress import DEFAULT_KEYS
from harness.keys import make_key
from harness.upstream import DOCS
from harness.waiting import wait_for

UNAVAILABLE = (503, "ledger_unavailable")
DAY = 24 * HOUR


def test_a_rate_outlives_a_restart(ledger, egress, biller):
    proxy = egress.serve(**metered(rate="2/hour"), ledger=ledger)
    token = proxy.tokens["ACME_KEY"]
    assert [ask(proxy, token).status for _ in range(3)] == [200, 200, 429]

    egress("stop")
    egress("start")

    assert ask(egress.proxy(), token).refusal == (429, "rate_limited")


def test_without_redis_only_what_has_a_limit_is_refused(redis, egress, biller):
    redis.start()
    proxy = egress.serve(**metered(), ledger=redis.url)
    ada, free = mint(egress, "ada", "--budget", "5"), mint(egress, "free")
    assert ask(proxy, ada).status == 200
    assert spend(egress)["usd"] == biller.bill

    redis.close()
    assert ask(proxy, ada).refusal == UNAVAILABLE
    assert ask(proxy, free).status == proxy.get(f"https://{DOCS}/").status == 200
    assert str(redis.port) in egress.status()["ledger_problem"]
    assert str(redis.port) in egress("spend", code=1).stderr

    redis.start()
    wait_for("the ledger", lambda: ask(proxy, ada).status == 200)
    assert spend(egress)["usd"] == biller.bill == 3 * cost_of(1000)


@pytest.mark.parametrize("limit", [{"budget": "5/day"}, {"rate": "5/hour"}])
def test_a_damaged_file_is_left_as_it_is(configured, biller, limit):
    file = configured.state / "ledger.db"
    file.write_text("not a database, " * 100)
    file.chmod(0o600)
    proxy = configured.serve(**metered(**limit))

    assert ask(proxy, proxy.tokens["ACME_KEY"]).refusal == UNAVAILABLE

    assert "ledger.db" in configured("doctor", code=None).stdout
    assert file.read_text() == "not a database, " * 100


def test_a_file_of_a_later_format_is_refused(egress, biller):
    proxy = egress.serve(**metered())
    ask(proxy, proxy.tokens["ACME_KEY"])
    egress("stop")
    file = egress.state / "ledger.db"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")

    assert "upgrade" in egress("spend", code=1).stderr


def test_redis_is_reached_with_tls_and_a_password(redis, egress, biller, authority):
    password, own = make_key("redis"), authority.issue(["localhost"])
    redis.options = ["--port", "0", "--tls-port", str(redis.port), "--requirepass", password]
    redis.options += ["--tls-cert-file", own.certificate, "--tls-key-file", own.key]
    redis.options += ["--tls-auth-clients", "no"]
    redis.start()
    settings = {"url": f"rediss://localhost:{redis.port}/2", "password": {"env": "LEDGER_PASSWORD"}}
    keys = DEFAULT_KEYS | {"LEDGER_PASSWORD": password}
    proxy = egress.serve(keys, **metered(budget="5/day"), ledger=settings)
    token = proxy.tokens["ACME_KEY"]

    assert ask(proxy, token).status == 200
    assert spend(egress)["usd"] == biller.bill

    egress.write_keys(**keys | {"LEDGER_PASSWORD": make_key("wrong")})
    assert "WRONGPASS" in egress("spend", code=1).stderr

    settings["url"] = f"rediss://127.0.0.1:{redis.port}"  # The certificate is not for this.
    egress.write_keys(**keys)
    egress.configure(**metered(budget="5/day"), ledger=settings)
    egress("reload")
    assert ask(proxy, token).refusal == UNAVAILABLE
    assert "certificate" in egress.status()["ledger_problem"]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"ledger": f"redis://:{make_key('redis')}@ledger.acme.test"}, "password: {env:"),
        ({"ledger": "postgres://ledger.acme.test"}, "redis://"),
        (metered(budget=20), "20/day"),
        (metered(budget="20/week"), "20/day"),
        (metered(api="cohere"), "anthropic"),
        ({"prices": {"acme-large": {"input": 3}}}, "output"),
        ({"prices": {"acme-large": {"input": "3,5", "output": 1}}}, "dollars"),
    ],
)
def test_a_wrong_setting_is_told_with_its_fix(configured, settings, advice):
    configured.configure(**settings)

    assert advice in configured("start", code=2).stderr
    configured.config.unlink()


def test_old_detail_is_summed_up_and_the_total_stays(ledger, egress, biller, clock):
    egress.environment |= clock.environment
    for days in range(0, 380, 40):
        clock.shift(days * DAY, wall_only=True)
        proxy = egress.serve(**metered(), ledger=ledger)
        proxy.tls.verify_flags |= 0x200000  # X509_V_FLAG_NO_CHECK_TIME
        if days == 0:
            token = mint(egress, "ada")
        assert ask(proxy, token).status == 200
        egress("stop")

    everything = spend(egress, "--since", "2020-01-01", "--by", "sandbox")
    assert everything["usd"] == biller.bill
    assert "ada" not in [row["sandbox"] for row in everything["rows"]]
    assert spend(egress, "--since", "90d")["rows"][0]["sandbox"] == "ada"
    assert spend(egress, "--since", "90d")["usd"] == 3 * cost_of(1000)
