"""Where spend is shown: `spend`, `logs`, `stats`, `status` and the metrics."""

import re
from decimal import Decimal
from urllib.request import urlopen

import pytest

from harness.billing import MODEL, ask, cost_of, metered, mint, spend
from harness.launcher import free_port
from harness.records import screen

TOTAL = cost_of(10_000) + cost_of(20_000)


@pytest.fixture
def metrics():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture(autouse=True)
def _spent(egress, biller, metrics):
    proxy = egress.serve(**metered(budget="50/month"), metrics=metrics)
    ask(proxy, mint(egress, "ada", "--budget", "5"), 10_000)
    ask(proxy, mint(egress, "bob"), 20_000)
    egress.audit(2)


def test_spend_has_bars_for_days_models_and_sandboxes(egress):
    shown = screen(egress, 80, "spend")

    assert re.search(r"^\d{4}-\d\d-\d\d +\$3.00 +2 +20 +30\S* +#{24}\s*$", shown, re.M)
    assert re.search(rf"^{MODEL} +\$3.00 ", shown, re.M)
    assert re.search(r"^bob +\$2.00 .* #{24}\s+ada +\$1.00 .* #{12,13}\s", shown, re.M)
    assert re.search(r"ACME_KEY +\$3.00 of \$50.00 a month\s+ada +\$1.00 of \$5.00", shown)
    assert max(map(len, shown.splitlines())) <= 80


def test_spend_is_grouped_and_needs_no_daemon(egress):
    egress("stop")

    assert [row["sandbox"] for row in spend(egress)["rows"]] == ["bob", "ada"]
    for key in "credential", "model", "day":
        [row] = spend(egress, "--by", key)["rows"]
        assert row[key]
        assert (row["usd"], row["output_tokens"], row["sandbox"]) == (TOTAL, 30_000, None)
    assert spend(egress, "--since", "2999-01-01")["usd"] == 0
    assert "sandbox, credential, model or day" in egress("spend", "--by", "host", code=2).stderr


def test_logs_stats_and_status_show_the_cost(egress):
    assert re.search(rf"ada.*{MODEL}.*\$1.00", egress("logs").stdout)
    assert re.search(r"USD\n.*\$3.00", egress("stats").stdout)
    assert "$3.00" in egress("status").stdout
    assert Decimal(str(egress.status()["usd_today"])) == TOTAL


def test_the_metrics_count_tokens_and_dollars(metrics):
    with urlopen(f"http://{metrics}/metrics") as page:
        text = page.read().decode()

    def total(name: str) -> Decimal:
        return sum(map(Decimal, re.findall(rf"^hermes_egress_{name}{{.*}} (\S+)$", text, re.M)))

    assert total("usd_total") == TOTAL
    assert (total("input_tokens_total"), total("output_tokens_total")) == (20, 30_000)
