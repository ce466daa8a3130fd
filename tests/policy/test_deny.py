"""`deny`, which beats every other rule."""

import pytest
import yaml

from harness.approving import status_of
from harness.backends import Bwrap
from harness.keys import bearer
from harness.streams import OpenStream
from harness.upstream import API, DENIED, DOCS

DENIAL = (403, "host_denied")


def test_it_beats_a_credential_a_closer_entry_and_a_tunnel(egress, upstream):
    allow = ["*.acme.test", "eu.cdn.acme.test", {"host": DOCS, "tunnel": True}]
    proxy = egress.serve(allow=allow, deny=[API, "*.cdn.acme.test", DOCS])

    assert proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])).refusal == DENIAL
    for host in ("eu.cdn.acme.test", "a.b.cdn.acme.test", "EU.cdn.acme.test"):
        assert proxy.get(f"https://{host}/").refusal == DENIAL
    assert proxy.connect(f"{DOCS}:443").request("CONNECT", f"{DOCS}:443").refusal == DENIAL
    assert upstream.connections == 0
    assert proxy.get("https://cdn.acme.test/").status == 200


def test_it_beats_a_flag_and_an_approval(egress):
    egress.serve(deny=[DENIED])
    shell = Bwrap(egress).shell(["--name", "dev", "--allow", DENIED])

    assert "But denied.acme.test is denied" in egress("allow", "--sandbox", "dev", DENIED).stdout
    assert "But denied.acme.test is denied" in egress("allow", DENIED).stdout
    assert shell(status_of(DENIED)) == "403"
    shell.leave()
    assert "refused (host_denied)" in shell.errors


def test_an_entry_without_a_port_covers_every_port(egress):
    egress.configure(allow=[f"{DOCS}:8443", API], deny=[DOCS, f"{API}:80"])

    assert "host_denied" in egress("check", f"https://{DOCS}:8443/", code=1).stdout
    assert "host_denied" in egress("check", f"http://{API}/", code=1).stdout
    egress("check", f"https://{API}/")


@pytest.mark.parametrize(
    "path",
    [
        "/admin/x",
        "/%61dmin/x",
        "//admin/x",
        "/a/../admin/x",
        "/./admin/x",
        "/ADMIN/x",
        "/admin;a/x",
    ],
)
def test_no_spelling_gets_round_a_denied_path(egress, upstream, path):
    proxy = egress.serve(deny=[{"host": DOCS, "paths": ["/admin/*"], "methods": ["POST"]}])

    assert proxy.request("POST", f"https://{DOCS}{path}", body=b"").refusal == DENIAL
    override = {"X-HTTP-Method-Override": "POST"}
    assert proxy.get(f"https://{DOCS}{path}", override).refusal == DENIAL
    assert upstream.requests == []
    assert proxy.get(f"https://{DOCS}/admin/x").status == 200
    assert proxy.request("POST", f"https://{DOCS}/other", body=b"").status == 200


def test_it_ends_an_open_stream_and_leaves_the_others(egress, proxy, upstream):
    denied, other = OpenStream(proxy, upstream, DOCS), OpenStream(proxy, upstream, API)

    assert egress("deny", DOCS).stdout == f"{DOCS} is denied.\n"

    denied.expect_cut()
    assert other.carry() == "more"


def test_the_command_edits_the_config_and_check_names_the_line(egress):
    egress.write_config(f"# mine\nallow: ['*.acme.test']\ndeny:\n  - {API}  # why\n")

    egress("deny", DOCS, "*.acme.test", DOCS)

    assert yaml.safe_load(egress.config.read_text())["deny"] == [API, DOCS, "*.acme.test"]
    assert f"entry for {DOCS} at egress.yaml:5" in egress("check", DOCS, code=1).stdout
    assert "But" in egress("deny", "--remove", DOCS).stdout
    egress("deny", "--remove", "*.acme.test")
    egress("check", DOCS)
    assert egress.config.read_text().endswith(f"deny:\n  - {API}  # why\n")


@pytest.mark.parametrize("arguments", [["--remove", DOCS], [DOCS, "https://a.test/x"], []])
def test_a_mistake_changes_nothing(configured, arguments):
    before = configured.snapshot()

    assert configured("deny", *arguments, code=None).returncode in (1, 2)
    assert configured.snapshot() == before
