"""egress.yaml: a mistake is named with its line, and changes nothing."""

import pytest

from harness.egress import ACME, REPOSITORY
from harness.keys import ACME_KEY, OTHER_KEY, bearer
from harness.upstream import API, DENIED, DOCS

# The text after `listen: []`, the line at fault, and what the message must offer.
MISTAKES = {
    "a misspelt key": ("alow: [a.test]", 2, "allow"),
    "a misspelt inner key": ("limits:\n  head_timout: 1s", 3, "head_timeout"),
    "an unquoted wildcard": ("allow:\n  - *.acme.test", 3, '"*.acme.test"'),
    "a URL for a host": ("allow:\n  - https://docs.acme.test/guide", 3, "write docs.acme.test"),
    "a tab": ("allow:\n\t- docs.acme.test", 3, "spaces"),
    "a repeated key": ("workers: 1\nworkers: 2", 3, "line 2"),
    "a later version": ("version: 2", 2, "version"),
    "no workers": ("workers: 0", 2, "workers"),
    "a bad duration": ("limits: {head_timeout: soon}", 2, "30s"),
    "a bad size": ("limits: {head_bytes: -1}", 2, "64KiB"),
    "a bad port": ("allow: ['a.test:70000']", 2, "a.test"),
    "a bad range": ("upstream: {allow_cidrs: [198.18.0.0/33]}", 2, "range"),
    "a bad pin": ("upstream: {connect_to: {a.test: b.test}}", 2, "address"),
    "a credential without hosts": ("credentials:\n  ACME_KEY:", 3, "hosts"),
    "a key for every host": ("credentials:\n  ACME_KEY: {hosts: ['*']}", 3, "host"),
    "a pasted key": (f"credentials:\n  OPENROUTER_API_KEY: {ACME_KEY}", 3, "OPENROUTER_API_KEY"),
    "deep nesting": ("allow: " + "[" * 40 + "]" * 40, 2, "32"),
    "binary": ("\0\1\2", 2, "text"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_reported_with_its_line_and_changes_nothing(egress, mistake):
    text, line, advice = MISTAKES[mistake]
    egress.write_config(f"listen: []\n{text}\n")
    before = egress.snapshot()

    for command in (["start"], ["setup", "--yes"], ["allow", DOCS]):
        errors = egress(*command, code=2).stderr
        assert f"egress.yaml:{line}" in errors
        assert advice in errors

    assert egress.snapshot() == before
    egress.config.unlink()  # it may hold the key that was pasted there


def test_a_config_beyond_1_mib_is_refused(egress):
    egress.write_config("listen: []\n" + "# padding\n" * 110_000)

    assert "egress.yaml" in egress("start", code=2).stderr


def test_the_example_config_loads(egress):
    egress.write_config((REPOSITORY / "egress.example.yaml").read_text())

    assert egress("check", "https://openrouter.ai/api/v1/key").returncode == 0


def test_an_empty_config_allows_nothing(egress):
    egress.write_config("")

    assert "allow" in egress("check", f"https://{DOCS}/", code=1).stdout


def test_a_relative_ca_file_starts_at_the_configs_folder(configured):
    (configured.state / "roots.pem").write_bytes(configured.ca_file.read_bytes())

    proxy = configured.serve(upstream={"ca_file": "roots.pem"})

    assert proxy.get(f"https://{DOCS}/").status == 200


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_a_ca_file_that_is_missing_or_has_no_certificate_stops_the_start(configured, content):
    if content:
        (configured.state / "roots.pem").write_text(content)
    configured.configure(upstream={"ca_file": "roots.pem"})

    done = configured("start", code=None)

    assert done.returncode in {1, 2}
    assert "roots.pem" in done.stderr
    assert configured.status()["running"] is False


def test_a_key_can_come_from_another_variable_or_a_file(egress, upstream):
    (egress.home / "acme.key").write_text(ACME_KEY + "\n")
    credentials = {
        "FROM_FILE": ACME | {"source": {"file": "~/acme.key"}},
        "FROM_OTHER": ACME | {"source": {"env": "OTHER"}},
    }
    proxy = egress.serve({"OTHER": OTHER_KEY}, credentials=credentials)

    for name, key in (("FROM_FILE", ACME_KEY), ("FROM_OTHER", OTHER_KEY)):
        proxy.get(f"https://{API}/", bearer(proxy.tokens[name]))
        assert upstream.last_key == key


def test_allow_and_its_removal_apply_live_and_keep_the_users_text(egress, proxy):
    original = "# my note\n" + egress.config.read_text() + "# my last word\n"
    egress.write_config(original)

    egress("allow", DENIED)
    assert proxy.request("POST", f"https://{DENIED}/", body=b"").status == 200

    egress("allow", "--remove", DENIED)
    assert proxy.get(f"https://{DENIED}/").refusal == (403, "host_not_allowed")
    assert egress.config.read_text() == original


def test_allow_read_only_admits_reading_only(egress, proxy):
    egress("allow", "--read-only", "*")

    assert proxy.get(f"https://{DENIED}/").status == 200
    assert proxy.request("PUT", f"https://{DENIED}/", body=b"").refusal == (403, "rule_not_matched")


def test_protect_adds_a_credential_live(egress, proxy, upstream):
    egress.dotenv.write_text(egress.dotenv.read_text() + f"OTHER_KEY={OTHER_KEY}\n")

    egress("protect", "OTHER_KEY", DENIED)

    assert proxy.get(f"https://{DENIED}/", bearer(egress.proxy().tokens["OTHER_KEY"])).status == 200
    assert upstream.last_key == OTHER_KEY


def test_edits_made_at_once_are_all_kept(configured):
    hosts = [f"host{number}.test" for number in range(6)]

    edits = [configured.spawn("allow", host) for host in hosts]

    assert [edit.wait() for edit in edits] == [0] * len(hosts)
    assert [host for host in hosts if host in configured.config.read_text()] == hosts


def test_check_says_what_the_policy_would_do_and_sends_nothing(configured, upstream):
    configured.configure(allow=[{"host": DOCS, "methods": ["GET"]}])

    assert "ACME_KEY" in configured("check", "POST", f"https://{API}/v1").stdout
    assert DOCS in configured("check", f"https://{DOCS}/").stdout
    assert "rule_not_matched" in configured("check", "PUT", f"https://{DOCS}/", code=1).stdout
    assert "host_not_allowed" in configured("check", f"https://{DENIED}/", code=1).stdout
    assert upstream.connections == 0
