"""At its end, `run` names every kind of refusal, with the fix if that is still needed."""

import pytest

from harness.egress import ACME
from harness.keys import FOREIGN_KEY
from harness.upstream import API, DENIED, DOCS, PLAIN

TOKEN = '-H "Authorization: Bearer $ACME_KEY"'
FOREIGN = f'-H "Authorization: Bearer {FOREIGN_KEY}" https://{API}/objects'

# What curl is given, the credential's settings, and what the summary must say.
KINDS = {
    "foreign_credential": (FOREIGN, {}, "`foreign_keys: allow` for ACME_KEY"),
    "token_wrong_host": (f"{TOKEN} https://{DOCS}/", {}, f"protect ACME_KEY {DOCS}"),
    "rule_not_matched": (f"{TOKEN} https://{API}/a", {"paths": ["/b"]}, "`paths` of ACME_KEY"),
    "rate_limited": (f"{TOKEN} https://{API}/ https://{API}/", {"rate": "1/hour"}, "`rate` of"),
    "plaintext_credential": (
        f"{TOKEN} http://{PLAIN}/",
        {"hosts": [f"{PLAIN}:80"]},
        "`plaintext: true`",
    ),
    "host_mismatch": (f'-H "Host: {DOCS}" https://{API}/', {}, "a connection for each host"),
}


def local(script: str) -> list[str]:
    return ["run", "--backend", "local", "--", "sh", "-c", script]


@pytest.mark.parametrize("code", KINDS)
def test_a_refusal_is_named_once_with_its_fix(egress, code):
    request, settings, fix = KINDS[code]
    egress.serve(credentials={"ACME_KEY": ACME | settings})

    said = egress(*local(f"curl -s {request}; curl -s {request}")).stderr

    (line,) = [line for line in said.splitlines() if code in line]
    assert fix in line
    assert FOREIGN_KEY not in said


def test_a_fix_that_was_made_meanwhile_is_not_advised(egress, proxy):
    script = f"curl -s {FOREIGN} https://{DENIED}/ https://acme.test/; echo asked; read _"
    running = egress.spawn(*local(script))
    running.expect("asked\n")

    egress.configure(credentials={"ACME_KEY": ACME | {"foreign_keys": "allow"}}, allow=[DENIED])
    egress("reload")
    running.type("\n")

    assert running.wait() == 0
    assert "foreign_credential" in running.errors
    assert "foreign_keys" not in running.errors
    assert f"allowed since: {DENIED}" in running.errors
    assert "hermes-egress allow acme.test" in running.errors


def test_many_refusals_make_a_short_summary_without_control_characters(egress, proxy):
    paths = f"'https://{API}/%1b%5b2J/[1-300]' 'https://[1-300].acme.test/'"

    said = egress(*local(f'curl -s -H "Authorization: Bearer {FOREIGN_KEY}" {paths}')).stderr

    assert "foreign_credential" in said
    assert "1.acme.test" in said
    assert len(said) < 4000
    assert "\x1b" not in said
