"""The catalogue against the lists of the installed hermes-agent."""

from urllib.parse import urlsplit

import pytest
import yaml

from harness.hermes_python import ask_hermes
from harness.keys import make_key
from harness.upstream import API

LISTS = """
import providers
from hermes_cli.auth import PROVIDER_REGISTRY
from hermes_cli.config import OPTIONAL_ENV_VARS
from hermes_cli.providers import HERMES_OVERLAYS
from tools.environments.local import _HERMES_PROVIDER_ENV_BLOCKLIST as stripped

described = {n: v for n, v in OPTIONAL_ENV_VARS.items() if v["category"] != "messaging"}
names = {name for name in stripped if name not in OPTIONAL_ENV_VARS} | set(described)
names |= {name for profile in providers.list_providers() for name in profile.env_vars}
names |= {overlay.base_url_env_var for overlay in HERMES_OVERLAYS.values()}
secret = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_BEDROCK")
answer = {
    "keys": sorted(n for n in names if n.endswith(secret) or described.get(n, {}).get("password")),
    "urls": sorted(n for n in names if n.endswith(("_URL", "_ENDPOINT", "_API_BASE"))),
    "providers": {
        p.id: dict(keys=p.api_key_env_vars, url=p.inference_base_url, moved_by=p.base_url_env_var)
        for p in PROVIDER_REGISTRY.values()
        if p.api_key_env_vars
    },
}
"""

# Keys of chat platforms are not compared: only Hermes' gateway uses them, on the host.
KEYS_LEFT_OUT = {
    "BRV_API_KEY": "Hermes hands it to the brv program, and names no host for it",
    "HELICONE_API_KEY": "Hermes only keeps it from its subprocesses, and sends it nowhere",
    "MODAL_TOKEN_SECRET": "half of the login with which Hermes makes Modal sandboxes, on the host",
    "GATEWAY_RELAY_SECRET": "it signs messages, and is not sent",
    "GATEWAY_RELAY_DELIVERY_KEY": "it verifies messages, and is not sent",
    "HERMES_DASHBOARD_SESSION_TOKEN": "it opens Hermes' own dashboard",
    "SUDO_PASSWORD": "it is typed into sudo",
}
URLS_LEFT_OUT = {
    "COPILOT_ACP_BASE_URL": "it names a local program",
    "FIRECRAWL_GATEWAY_URL": "it moves one of the six hosts of TOOL_GATEWAY_USER_TOKEN",
    "SEARXNG_URL": "the service takes no key",
    "SIGNAL_HTTP_URL": "the service takes no key",
}
# Hermes falls back on a key of another row. That does not make the key's hosts wider here.
FALLBACKS = {
    ("copilot", "GH_TOKEN"),
    ("copilot", "GITHUB_TOKEN"),
    ("alibaba-coding-plan", "DASHSCOPE_API_KEY"),
}


@pytest.fixture(scope="module")
def hermes():
    return ask_hermes(LISTS)


def adopt(egress, variables: dict[str, str]) -> dict[str, list[str]]:
    """The hosts of each variable, after the user has picked every key that `setup` finds."""
    egress.write_config("listen: []\n")
    egress.write_keys(**variables)
    wizard = egress.on_terminal("setup")
    wizard.answer(r"Which should sandboxes use\?.*?\] ", "all")
    if {"ANTHROPIC_API_KEY", "ANTHROPIC_TOKEN"} <= set(variables):
        wizard.answer(r"Which should sandboxes get\?.*?\] ", "3")
    assert wizard.wait() == 0
    entries = egress.credentials().values()
    return {variable: entry["hosts"] for entry in entries for variable in entry["variables"]}


def keys_for(names) -> dict[str, str]:
    return {name: make_key(name) for name in names}


def test_every_key_and_base_url_variable_of_hermes_is_known(egress, hermes):
    hosts = {name: f"gateway{number}.acme.test" for number, name in enumerate(hermes["urls"])}
    urls = {name: f"https://{host}/v1" for name, host in hosts.items()}

    known = adopt(egress, keys_for([*hermes["keys"], "CUSTOM_API_KEY"]) | urls)

    bound = {host for own in known.values() for host in own}
    assert set(hermes["keys"]) - set(known) == set(KEYS_LEFT_OUT)
    assert {name for name, host in hosts.items() if host not in bound} == set(URLS_LEFT_OUT)
    for name, provider in hermes["providers"].items():
        for key in provider["keys"] if provider["moved_by"] else ():
            assert (name, key) in FALLBACKS or hosts[provider["moved_by"]] in known[key], key


def test_every_providers_key_goes_to_the_host_that_hermes_sends_it_to(egress, hermes):
    known = adopt(egress, keys_for(hermes["keys"]))

    for name, provider in hermes["providers"].items():
        url = urlsplit(provider["url"])
        for key in provider["keys"] if url.scheme == "https" else ():
            assert (name, key) in FALLBACKS or url.hostname in known[key], key


def test_model_base_url_moves_the_key_of_each_provider(egress, hermes):
    egress.write_keys(**keys_for(hermes["keys"]))

    for name, provider in hermes["providers"].items():
        model = {"provider": name, "base_url": f"https://{API}/anthropic"}
        egress.dotenv.with_name("config.yaml").write_text(yaml.safe_dump({"model": model}))
        egress.write_config("listen: []\n")
        key = provider["keys"][0]

        assert f"goes to {API} alone" in egress("protect", key).stdout, name
