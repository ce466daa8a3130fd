"""`setup` on a real terminal."""

import signal

import pytest
import yaml

from harness.keys import ACME_KEY, OPENROUTER_KEY, OTHER_KEY, bearer, make_key
from harness.upstream import API, DENIED

WHICH_KEYS = r"Which should sandboxes use\?.*?\] "
WHICH_PROVIDER = r"Which provider.*?\] "
PASTE = r"Paste your OPENROUTER_API_KEY.*?: "
SAVE = r"Save it to .*?\] "
REACH = r"Choose \[1\] "
ENTER = ""


def credentials_in_config(egress) -> dict:
    return yaml.safe_load(egress.config.read_text())["credentials"]


def test_it_shows_what_it_found_and_where_and_adopts_what_the_user_picks(egress):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY, GH_TOKEN=OTHER_KEY, DB_PASSWORD=ACME_KEY)
    wizard = egress.on_terminal("setup", env={"GROQ_API_KEY": make_key("groq", "gsk_")})

    wizard.expect(rf"OPENROUTER_API_KEY, in {egress.dotenv}, for openrouter.ai")
    wizard.expect(r"GROQ_API_KEY, in this shell")
    github = wizard.expect(r"(\d+)\) GH_TOKEN").group(1)
    wizard.answer(WHICH_KEYS, "17")
    wizard.answer(WHICH_KEYS, f"1, {github}")
    wizard.answer(REACH, ENTER)

    wizard.expect("Not protected.*GROQ_API_KEY.*DB_PASSWORD")
    wizard.expect(r"Next:\s+hermes-egress start")
    assert wizard.wait() == 0
    assert set(credentials_in_config(egress)) == {"OPENROUTER_API_KEY", "GH_TOKEN"}


def test_without_keys_it_takes_one_unseen_and_saves_it_privately(egress, upstream):
    wizard = egress.on_terminal("setup")
    wizard.answer(WHICH_PROVIDER, wizard.expect(r"(\d+)\) OpenRouter").group(1))
    wizard.answer(PASTE, OPENROUTER_KEY)
    wizard.answer(REACH, ENTER)

    assert wizard.wait() == 0
    assert OPENROUTER_KEY not in wizard.output
    assert wizard.echoes
    assert egress.dotenv.stat().st_mode & 0o777 == 0o600

    egress.pin()
    egress("start")
    proxy = egress.proxy()
    proxy.get("https://openrouter.ai/", bearer(proxy.tokens["OPENROUTER_API_KEY"]))
    assert upstream.last_key == OPENROUTER_KEY


@pytest.mark.parametrize("saves", [True, False], ids=["yes", "no"])
def test_a_key_from_the_shell_is_saved_only_if_the_user_agrees(egress, saves):
    egress.write_keys(COLOUR="green")
    wizard = egress.on_terminal("setup", env={"OPENROUTER_API_KEY": OPENROUTER_KEY})
    wizard.answer(WHICH_KEYS, ENTER)
    wizard.answer(SAVE, "y" if saves else ENTER)
    wizard.answer(REACH, ENTER)

    assert wizard.wait() == 0
    assert egress.dotenv.read_text().startswith("COLOUR=green\n")
    assert (OPENROUTER_KEY in egress.dotenv.read_text()) == saves
    assert credentials_in_config(egress)["OPENROUTER_API_KEY"] == (
        None if saves else {"optional": True}
    )


@pytest.mark.parametrize(
    ("choice", "read_and_write"),
    [(ENTER, [403, 403]), ("2", [200, 403]), ("3", [200, 200])],
    ids=["nothing", "read-only", "open"],
)
def test_it_says_what_each_reach_risks_and_grants_the_one_chosen(egress, choice, read_and_write):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)
    wizard = egress.on_terminal("setup")
    wizard.answer(WHICH_KEYS, ENTER)
    wizard.expect(r"1\) Nothing.*2\) The web, read-only.*risk.*3\) The open web.*risk")
    wizard.answer(REACH, choice)
    assert wizard.wait() == 0

    egress.pin()
    egress("start")
    proxy, url = egress.proxy(), f"https://{DENIED}/"
    assert [proxy.get(url).status, proxy.request("PUT", url, body=b"1").status] == read_and_write


def test_ctrl_c_at_the_hidden_prompt_restores_the_terminal_and_writes_nothing(egress):
    before = egress.snapshot()
    wizard = egress.on_terminal("setup")
    wizard.answer(WHICH_PROVIDER, ENTER)
    wizard.expect(PASTE)
    assert not wizard.echoes

    wizard.type("\x03")

    assert wizard.wait() == -signal.SIGINT
    assert wizard.echoes
    assert egress.snapshot() == before


def test_ctrl_d_at_the_last_question_writes_nothing(egress):
    before = egress.snapshot()
    wizard = egress.on_terminal("setup")
    wizard.answer(WHICH_PROVIDER, ENTER)
    wizard.answer(PASTE, OPENROUTER_KEY)
    wizard.expect(REACH)

    wizard.type("\x04")

    assert wizard.wait() == 1
    assert egress.snapshot() == before


def test_yes_asks_nothing_on_a_terminal_either(egress):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)

    assert egress.on_terminal("setup", "--yes").wait() == 0
    assert set(credentials_in_config(egress)) == {"OPENROUTER_API_KEY"}


@pytest.mark.parametrize(("answer", "status"), [("y", 401), ("n", 200), (ENTER, 200)])
def test_rotation_asks_first(egress, proxy, token, answer, status):
    wizard = egress.on_terminal("setup", "--rotate-tokens")
    wizard.answer(r"Replace every token\?.*?\] ", answer)

    assert wizard.wait() == 0
    assert proxy.get(f"https://{API}/", bearer(token)).status == status


@pytest.mark.parametrize(
    "pasted", ['OPENROUTER_API_KEY="{}"', "export OPENROUTER_API_KEY = '{}'", "Bearer {}"]
)
def test_what_was_copied_along_with_a_key_is_dropped(egress, upstream, pasted):
    wizard = egress.on_terminal("setup")
    wizard.answer(WHICH_PROVIDER, wizard.expect(r"(\d+)\) OpenRouter").group(1))
    wizard.answer(PASTE, pasted.format(OPENROUTER_KEY))
    wizard.answer(REACH, ENTER)
    assert wizard.wait() == 0

    egress.pin()
    egress("start")
    proxy = egress.proxy()
    proxy.get("https://openrouter.ai/", bearer(proxy.tokens["OPENROUTER_API_KEY"]))
    assert upstream.last_key == OPENROUTER_KEY
