"""What an entry takes from the catalogue, and what a config from before its growth still means."""

import json

import pytest

from harness.keys import ACME_KEY, FOREIGN_KEY, OTHER_KEY, bearer
from harness.upstream import API


@pytest.fixture
def protect(egress):
    def run(keys: dict[str, str], *commands: list[str]):
        egress.write_keys(**keys)
        egress.configure(credentials={})
        for operands in commands:
            egress("protect", *operands)
        egress("start")
        return egress.proxy()

    return run


@pytest.mark.parametrize(
    "commands",
    [[["api.anthropic.com"]], [["*.anthropic.com", API]], [[API], ["api.anthropic.com"]]],
    ids=["alone", "by a wildcard", "added later"],
)
def test_a_host_of_the_catalogue_brings_its_headers(protect, upstream, commands):
    proxy = protect({"WORK_KEY": ACME_KEY}, *(["WORK_KEY", *hosts] for hosts in commands))
    token = proxy.tokens["WORK_KEY"]

    proxy.get("https://api.anthropic.com/", {"x-api-key": token} | bearer(token))

    assert upstream.last.header("x-api-key") == upstream.last_key == ACME_KEY


def test_a_host_of_the_catalogue_brings_its_path(protect, upstream):
    proxy = protect({"SECOND_BOT": ACME_KEY}, ["SECOND_BOT", "api.telegram.org"])

    proxy.get(f"https://api.telegram.org/bot{proxy.tokens['SECOND_BOT']}/getMe")

    assert upstream.last.target == f"/bot{ACME_KEY}/getMe"


@pytest.mark.parametrize(("others", "is_swapped"), [([], True), ([API], False)])
def test_a_place_in_the_body_is_inherited_only_if_every_host_has_it(
    protect, upstream, others, is_swapped
):
    proxy = protect({"WORK_KEY": ACME_KEY}, ["WORK_KEY", "api.tavily.com", *others])
    token = proxy.tokens["WORK_KEY"]
    body = json.dumps({"api_key": token}).encode()

    proxy.request("POST", "https://api.tavily.com/", {"Content-Type": "application/json"}, body)

    assert json.loads(upstream.last.body) == {"api_key": ACME_KEY if is_swapped else token}


@pytest.mark.parametrize("commands", [[[API]], [[], [API]]], ids=["at once", "added later"])
def test_a_new_name_keeps_its_places_and_aliases_on_the_hosts_that_protect_names(
    protect, upstream, commands
):
    proxy = protect({"ZAI_API_KEY": ACME_KEY}, *(["GLM_API_KEY", *hosts] for hosts in commands))

    proxy.get(f"https://{API}/", {"x-api-key": proxy.tokens["GLM_API_KEY"]})

    assert upstream.last.header("x-api-key") == ACME_KEY


@pytest.mark.parametrize("name", ["BROWSERBASE_API_KEY", "BRAVE_SEARCH_API_KEY", "ZAI_API_KEY"])
def test_a_name_that_was_protected_by_hand_keeps_its_places_and_its_token(egress, upstream, name):
    token = "hegress" + "0123456789abcdef" * 3
    egress.configure()
    holders = [{"name": "shared", "tokens": {name: token}}]
    (egress.state / "tokens.json").write_text(json.dumps({"version": 1, "holders": holders}))
    proxy = egress.serve({name: ACME_KEY}, credentials={name: {"hosts": [API]}})
    others = dict.fromkeys(["X-BB-API-Key", "X-Subscription-Token", "x-api-key"], FOREIGN_KEY)

    assert proxy.get(f"https://{API}/", bearer(token) | others).status == 200
    assert upstream.last_key == ACME_KEY
    assert egress.credentials()[name]["variables"] == [name]


@pytest.mark.parametrize(
    ("name", "alias"), [("GLM_API_KEY", "ZAI_API_KEY"), ("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")]
)
def test_a_new_alias_never_supplies_the_key_for_hosts_that_were_named_by_hand(
    egress, upstream, name, alias
):
    egress.write_keys(**{alias: OTHER_KEY})
    egress.configure(credentials={name: {"hosts": [API], "in": {"headers": "Authorization"}}})
    egress("start", env={name: ACME_KEY})
    proxy = egress.proxy()

    proxy.get(f"https://{API}/", bearer(proxy.tokens[name]))

    assert upstream.last_key == ACME_KEY


@pytest.mark.parametrize(
    "credentials",
    [
        {"GLM_API_KEY": {"hosts": [API]}},
        {"WORK_KEY": {"hosts": [API], "source": {"env": "GLM_API_KEY"}}},
    ],
)
def test_setup_does_not_open_the_vendor_to_a_key_that_is_bound_elsewhere(egress, credentials):
    egress.write_keys(GLM_API_KEY=ACME_KEY, ZAI_API_KEY=ACME_KEY)
    egress.configure(credentials=credentials)

    assert "protect ZAI_API_KEY" in egress("setup").stdout
    assert set(egress.credentials()) == set(credentials)


def test_two_entries_of_one_row_do_not_share_a_third_name(egress):
    keys = {"GLM_API_KEY": ACME_KEY, "ZAI_API_KEY": OTHER_KEY}
    egress.serve(keys, credentials=dict.fromkeys(keys))

    variables = [entry["variables"] for entry in egress.credentials().values()]

    assert variables == [["GLM_API_KEY", "Z_AI_API_KEY"], ["ZAI_API_KEY"]]


@pytest.mark.parametrize(
    "entry",
    [{"host": "rest.fal.ai", "tunnel": True}, {"host": "rest.fal.ai", "methods": ["GET"]}],
)
def test_a_host_that_joined_a_provider_stays_as_the_config_has_it(egress, entry):
    egress.configure(credentials={"FAL_KEY": None}, allow=[entry])

    hosts = egress.credentials()["FAL_KEY"]["hosts"]

    assert "fal.run" in hosts
    assert "rest.fal.ai" not in hosts
