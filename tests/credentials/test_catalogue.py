"""A known provider needs only its variable's name in the config."""

import re

import pytest

from harness.catalogue import CATALOGUE
from harness.keys import basic, make_key

KEYS = {entry.variable: make_key(entry.variable, entry.prefix) for entry in CATALOGUE}


@pytest.fixture
def proxy(egress):
    return egress.serve(KEYS, credentials=dict.fromkeys(KEYS))


def test_every_provider_receives_its_key_on_each_of_its_hosts(proxy, upstream):
    for variable, hosts, _, (header, pattern) in CATALOGUE:
        for host in hosts:
            response = proxy.get(
                f"https://{host}/", {header: pattern.format(proxy.tokens[variable])}
            )
            assert response.status == 200, (variable, response)
            assert upstream.last.header("Host") == host
            assert upstream.last.header(header) == pattern.format(KEYS[variable])


def test_a_token_is_the_providers_prefix_then_hegress_then_128_random_bits(proxy):
    for entry in CATALOGUE:
        shape = re.escape(entry.prefix) + r"[\w:-]*hegress[\w:-]{22,}"
        assert re.fullmatch(shape, proxy.tokens[entry.variable]), entry.variable
    assert len({token[-22:] for token in proxy.tokens.values()}) == len(CATALOGUE)


def test_gemini_takes_its_key_in_the_query_too(proxy, upstream):
    proxy.get(f"https://generativelanguage.googleapis.com/m?key={proxy.tokens['GEMINI_API_KEY']}")

    assert upstream.last.target == f"/m?key={KEYS['GEMINI_API_KEY']}"


def test_langfuse_gets_both_of_its_keys_as_basic_credentials(proxy, upstream):
    names = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")

    proxy.get(
        "https://cloud.langfuse.com/", {"Authorization": basic(*map(proxy.tokens.get, names))}
    )

    assert upstream.last.header("Authorization") == basic(*map(KEYS.get, names))


def test_every_name_of_a_credential_holds_its_one_token(egress):
    egress.serve({"GOOGLE_API_KEY": KEYS["GEMINI_API_KEY"]}, credentials={"GEMINI_API_KEY": None})

    variables = egress.client_environment()

    assert variables["GOOGLE_API_KEY"] == variables["GEMINI_API_KEY"]
    assert variables["GOOGLE_API_KEY"].startswith("AIzahegress")


def test_a_telegram_token_starts_with_digits_and_a_colon(egress):
    keys = {"TELEGRAM_BOT_TOKEN": make_key("telegram", "123456789:")}

    proxy = egress.serve(keys, credentials=dict.fromkeys(keys))

    assert re.match(r"\d+:hegress", proxy.tokens["TELEGRAM_BOT_TOKEN"])


def test_a_provider_that_is_not_configured_is_closed(egress, upstream):
    response = egress.serve().get("https://api.openai.com/")

    assert response.refusal == (403, "host_not_allowed")
    assert upstream.connections == 0


def test_azure_has_no_hosts_but_those_that_the_user_names(egress):
    egress.write_keys(AZURE_OPENAI_API_KEY=make_key("azure"))
    egress.configure(credentials={"AZURE_OPENAI_API_KEY": None})

    errors = egress("start", code=2).stderr

    assert "AZURE_OPENAI_API_KEY" in errors
    assert "host" in errors
