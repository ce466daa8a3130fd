"""Minting, revoking, expiry, and the rotation of tokens and of the CA."""

import json
import ssl
from urllib.parse import urlsplit

import pytest

from harness.egress import ACME
from harness.http2 import dial
from harness.keys import ACME_KEY, basic, bearer
from harness.launcher import CALL, NAMED
from harness.streams import OpenStream
from harness.upstream import API, DOCS

URL = f"https://{API}/"
INVALID = (401, "token_invalid")


def mint(egress, name, *flags) -> dict[str, str]:
    return json.loads(egress("token", "mint", name, "--json", *flags).stdout)


def login(variables) -> dict[str, str]:
    url = urlsplit(variables["HTTPS_PROXY"])
    return {"Proxy-Authorization": basic(url.username, url.password)}


def holders(egress) -> dict[str, dict]:
    listing = egress("token", "ls", "--json").stdout
    assert "hegress" not in listing + egress("token", "ls").stdout
    return {entry["name"]: entry for entry in json.loads(listing)}


def test_minted_tokens_have_their_own_name_credentials_and_rate(egress, upstream):
    credentials = {"OPENROUTER_API_KEY": None, "ACME_KEY": ACME | {"rate": "1/day"}}
    proxy = egress.serve(credentials=credentials)

    ci = mint(egress, "ci", "--only", "ACME_KEY", "--ttl", "2h")

    assert "OPENROUTER_API_KEY" not in ci
    assert proxy.get(URL, bearer(ci["ACME_KEY"])).status == 200
    assert upstream.last_key == ACME_KEY
    assert egress.audit(1)[0]["sandbox"] == "ci"
    assert proxy.get(URL, bearer(ci["ACME_KEY"])).status == 429
    assert proxy.get(URL, bearer(proxy.tokens["ACME_KEY"])).status == 200
    closed = proxy.tunnel("openrouter.ai", headers=login(ci)).get()
    assert closed.refusal == (403, "host_not_allowed")
    assert holders(egress)["ci"]["credentials"] == ["ACME_KEY"]

    egress("restart")
    assert egress.proxy().get(URL, bearer(ci["ACME_KEY"])).refusal == (429, "rate_limited")


def test_revoking_ends_that_holders_streams_and_no_others(egress, proxy, token, upstream):
    first, second = mint(egress, "first"), mint(egress, "second")
    doomed = [
        OpenStream(proxy, upstream, API, bearer(first["ACME_KEY"])),
        OpenStream(proxy, upstream, DOCS, login=login(first)),
    ]
    spared = [
        OpenStream(proxy, upstream, API, bearer(second["ACME_KEY"]), login(second)),
        OpenStream(proxy, upstream, API, bearer(token)),
        OpenStream(proxy, upstream, DOCS),
    ]

    egress("token", "revoke", "first")

    for stream in doomed:
        stream.expect_cut()
    assert [stream.carry() for stream in spared] == ["more"] * 3
    assert proxy.get(URL, bearer(first["ACME_KEY"])).refusal == INVALID
    assert list(holders(egress)) == ["shared", "second"]


def test_revoking_resets_that_holders_http2_stream_and_not_its_connection(
    egress, origin, proxy, token
):
    client = dial(proxy)
    doomed = client.request(fields=[("authorization", f"Bearer {mint(egress, 'ci')['ACME_KEY']}")])
    calls = origin.calls()
    doomed_call = next(calls)
    spared = client.request(fields=[("authorization", f"Bearer {token}")])
    spared_call = next(calls)
    for call, stream in ((doomed_call, doomed), (spared_call, spared)):
        call.begin()
        call.write(b"one ")
        assert stream.read(4) == b"one "

    egress("token", "revoke", "ci")

    assert doomed.failure()
    doomed_call.peer.until(lambda: doomed_call.error is not None)
    spared_call.write(b"more", end=True)
    assert spared.whole().endswith(b"more")


def test_a_token_ends_with_its_streams_when_its_life_or_its_grace_is_over(
    egress, proxy, token, upstream
):
    brief = mint(egress, "brief", "--ttl", "1500ms")["ACME_KEY"]
    expiring = OpenStream(proxy, upstream, API, bearer(brief))
    retiring = OpenStream(proxy, upstream, API, bearer(token))
    egress("setup", "--rotate-tokens", "--grace", "1s")
    lasting = OpenStream(proxy, upstream, API, bearer(egress.proxy().tokens["ACME_KEY"]))

    expiring.expect_cut()
    retiring.expect_cut()

    assert lasting.carry() == "more"
    assert proxy.get(URL, bearer(brief)).refusal == INVALID
    assert proxy.get(URL, bearer(token)).refusal == INVALID
    assert holders(egress)["brief"]["expired"]
    assert "expired" in egress("token", "env", "brief", code=1).stderr
    assert proxy.get(URL, bearer(mint(egress, "brief")["ACME_KEY"])).status == 200


def test_a_grace_lets_holders_change_over_and_a_rotation_without_one_ends_it(
    egress, proxy, upstream
):
    old = mint(egress, "ci")["ACME_KEY"]

    assert "token env ci" in egress("setup", "--rotate-tokens", "--grace", "1h").stdout
    new = json.loads(egress("token", "env", "ci", "--json").stdout)["ACME_KEY"]
    egress("restart")

    assert new != old
    proxy = egress.proxy()
    streams = [OpenStream(proxy, upstream, API, bearer(token)) for token in (old, new)]
    egress("setup", "--rotate-tokens")
    for stream in streams:
        stream.expect_cut()


def test_a_mint_forgets_tokens_that_expired_long_ago(egress, proxy):
    mint(egress, "old", "--ttl", "1h")
    file = egress.state / "tokens.json"
    egress("stop")
    store = json.loads(file.read_text())
    store["holders"][-1]["expires"] = 1
    file.write_text(json.dumps(store))

    mint(egress, "new")

    assert list(holders(egress)) == ["shared", "new"]


MISTAKES = {
    "token mint ci": "revoke ci",
    "token mint shared": "choose another",
    "token mint ../x": "name",
    "token mint x --only ACME_KYE": "ACME_KEY",
    "token mint x --only none": "no credential",
    "token mint x --ttl soon": "--ttl",
    "token mint x --ttl 0": "longer than zero",
    "token mint x --format xml": "--format",
    "token revoke nobody": "token ls",
    "token revoke ci --only ACME_KEY": "--only",
    "token env shared": "token mint",
    "setup --rotate-tokens --grace soon": "--grace",
    "setup --grace 1m": "--rotate-tokens",
    "run --backend local --only ACME_KYE true": "ACME_KEY",
    "run --backend local --token-ttl soon true": "--token-ttl",
    "run --backend local --allow https://a.test/b true": "--allow",
}


def test_a_failed_command_says_why_and_changes_nothing(egress, proxy):
    mint(egress, "ci")
    before = egress.snapshot()

    for command, advice in MISTAKES.items():
        done = egress(*command.split(), code=None)
        assert done.returncode, command
        assert advice in done.stderr, command
        assert egress.snapshot() == before, command


def test_without_a_shared_listener_nothing_is_minted(egress):
    egress.write_keys(ACME_KEY=ACME_KEY)
    egress.configure(listen=[], credentials={"ACME_KEY": ACME})
    egress("start")
    before = egress.snapshot()

    assert "listen" in egress("token", "mint", "ci", code=1).stderr

    assert egress.snapshot() == before


def test_a_new_ca_signs_at_once_and_open_streams_go_on(egress, proxy, token, upstream):
    stream = OpenStream(proxy, upstream, API, bearer(token))

    egress("rotate-ca")

    assert egress.proxy().get(URL, bearer(token)).status == 200
    with pytest.raises(ssl.SSLCertVerificationError):
        proxy.tunnel(API)
    assert stream.carry() == "more"
    assert (egress.state / "ca.crt").read_text() in (egress.state / "bundle.pem").read_text()


def test_rotate_ca_names_a_running_sandbox_which_works_again_after_a_stop(egress, launcher):
    launcher.run(CALL, NAMED)

    assert "  dev\n" in egress("rotate-ca").stdout
    egress("sandbox", "stop", "dev")

    launcher.run(CALL, NAMED)
