"""tokens.json as release 0.1.0 wrote it, and the journal that a large one gets."""

import json
import os
import re
import secrets
import signal
import time
from pathlib import Path

import pytest

from harness.keys import bearer
from harness.processes import family_of, wait_until_gone
from harness.upstream import API

RELEASED = Path(__file__).parent / "released/tokens.json"


def holders(file: Path) -> dict[str, dict]:
    return {holder["name"]: holder for holder in json.loads(file.read_text())["holders"]}


def mint(egress, name: str) -> str:
    return json.loads(egress("token", "mint", name, "--json").stdout)["ACME_KEY"]


def admitted(egress, *tokens: str) -> list[bool]:
    proxy = egress.proxy()
    return [proxy.get(f"https://{API}/", bearer(token)).status == 200 for token in tokens]


def crash(egress) -> None:
    family = family_of(egress.status()["pid"])
    os.kill(family[0], signal.SIGKILL)
    wait_until_gone(*family)


def test_a_released_file_opens_whole_and_loses_nothing_to_an_edit(configured):
    file, in_an_hour = configured.state / "tokens.json", int(time.time() + 3600) * 1000
    file.write_text(re.sub(r'(?<=":\t)\d{13}', str(in_an_hour), RELEASED.read_text()))
    released = holders(file)
    present = [released[name]["tokens"]["ACME_KEY"] for name in ("ci", "brief")]
    retiring = [entry["token"] for entry in released["ci"]["retiring"]]

    configured("start")
    mint(configured, "new")

    assert admitted(configured, *present, *retiring) == [True] * 3
    saved = holders(file)
    del saved["new"], saved["shared"]["tokens"]["ACME_KEY"]  # that one was made at the start
    assert saved == released
    assert json.loads(file.read_text())["version"] == 1


@pytest.fixture
def large(configured):
    """A running daemon whose tokens.json has more than 1 MiB."""
    jobs = [
        {
            "name": f"job-{number}",
            "only": ["ACME_KEY"],
            "tokens": {"ACME_KEY": f"hegress{secrets.token_hex(24)}"},
        }
        for number in range(10_000)
    ]
    (configured.state / "tokens.json").write_text(json.dumps({"version": 1, "holders": jobs}))
    configured("start")
    return configured


def test_an_edit_of_a_large_store_writes_one_line_and_outlasts_a_crash(large):
    file, journal = large.state / "tokens.json", large.state / "tokens.journal"
    before, revoked = file.read_bytes(), holders(file)["job-7"]["tokens"]["ACME_KEY"]
    assert admitted(large, revoked) == [True]

    minted = mint(large, "ada")
    large("token", "revoke", "job-7")

    assert file.read_bytes() == before
    assert journal.stat().st_size < 1000
    assert journal.stat().st_mode & 0o777 == 0o600
    assert admitted(large, minted, revoked) == [True, False]
    crash(large)
    assert json.loads(large("token", "env", "ada", "--json").stdout)["ACME_KEY"] == minted
    large("start")
    assert admitted(large, minted, revoked) == [True, False]


def test_a_stopped_daemon_leaves_every_token_in_tokens_json(large):
    minted = mint(large, "ada")

    large("stop")

    assert holders(large.state / "tokens.json")["ada"]["tokens"]["ACME_KEY"] == minted
    assert not (large.state / "tokens.journal").exists()


def test_half_a_line_in_the_journal_is_an_edit_that_never_happened(large):
    first, second = mint(large, "ada"), mint(large, "bob")
    crash(large)
    journal = large.state / "tokens.journal"
    journal.write_bytes(journal.read_bytes()[:-20])

    large("start")
    third = mint(large, "eve")
    large("restart")

    assert admitted(large, first, second, third) == [True, False, True]


def test_a_damaged_journal_is_named_and_not_overwritten(large):
    mint(large, "ada")
    crash(large)
    journal = large.state / "tokens.journal"
    journal.write_text(damaged := journal.read_text() + "junk\n")

    assert "tokens.journal is damaged" in large("start", code=1).stderr
    assert journal.read_text() == damaged


def test_a_journal_that_belongs_to_an_earlier_file_brings_no_token_back(large):
    old = mint(large, "ada")
    journal = large.state / "tokens.journal"
    leftover = journal.read_bytes()
    large("setup", "--rotate-tokens")
    crash(large)
    journal.write_bytes(leftover)

    large("start")

    assert admitted(large, old) == [False]
