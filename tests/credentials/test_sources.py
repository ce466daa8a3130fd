"""Keys from variables, files and commands, and their replacement while the daemon runs."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness.egress import ACME
from harness.keys import ACME_KEY, OPENROUTER_KEY, OTHER_KEY, bearer, make_key, masked
from harness.launcher import refusal
from harness.processes import wait_until_gone
from harness.streams import OpenStream
from harness.upstream import API, DOCS
from harness.waiting import wait_for


def acme(source, **settings) -> dict:
    return {"ACME_KEY": ACME | {"source": source} | settings}


def write_script(file: Path, text: str) -> str:
    draft = file.with_suffix(".draft")
    draft.write_text(f"#!/bin/sh\n{text}\n")
    draft.chmod(0o700)
    return str(draft.replace(file))


def key_sent(proxy, upstream, name="ACME_KEY", host=API) -> str:
    assert proxy.get(f"https://{host}/", bearer(proxy.tokens[name])).status == 200
    return upstream.last_key


def problem(egress, name="ACME_KEY") -> str | None:
    return egress.credentials()[name]["problem"]


def test_a_changed_dotenv_and_key_file_are_picked_up_under_the_same_tokens(egress, upstream, home):
    file, second = home / "acme.key", make_key("second")
    renewed = make_key("renewed", "sk-or-v1-")
    file.write_text(ACME_KEY + "\n")
    proxy = egress.serve(credentials=acme({"file": "~/acme.key"}) | {"OPENROUTER_API_KEY": None})
    stream = OpenStream(proxy, upstream, API, bearer(proxy.tokens["ACME_KEY"]))

    file.write_text(second)
    egress.write_keys(OPENROUTER_API_KEY=renewed)

    wait_for("the file's key", lambda: key_sent(proxy, upstream) == second)
    openrouter = (proxy, upstream, "OPENROUTER_API_KEY", "openrouter.ai")
    wait_for("the variable's key", lambda: key_sent(*openrouter) == renewed)
    assert stream.carry(ACME_KEY) == masked(ACME_KEY)

    egress("reload")
    later = OpenStream(proxy, upstream, API)
    assert later.carry(f"{ACME_KEY} {second}") == f"{masked(ACME_KEY)} {masked(second)}"


def test_a_replaced_key_that_a_variable_still_holds_enters_as_a_token(egress, proxy):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY, ACME_KEY=OTHER_KEY)
    egress("reload")

    command = ["sh", "-c", 'test "$URL" = "x:$ACME_KEY@y"']
    egress("run", "--backend", "local", "-e", "URL", *command, env={"URL": f"x:{ACME_KEY}@y"})


def test_an_optional_key_that_appears_gets_a_token_and_one_that_vanishes_stays(egress, upstream):
    credentials = acme("env", optional=True) | {"OPENROUTER_API_KEY": None}
    proxy = egress.serve({"OPENROUTER_API_KEY": OPENROUTER_KEY}, credentials=credentials)
    assert proxy.tokens["ACME_KEY"] is None

    egress.write_keys(ACME_KEY=ACME_KEY)

    wait_for("a token", lambda: egress.credentials()["ACME_KEY"]["token"])
    proxy = egress.proxy()
    assert key_sent(proxy, upstream) == ACME_KEY
    assert key_sent(proxy, upstream, "OPENROUTER_API_KEY", "openrouter.ai") == OPENROUTER_KEY
    assert str(egress.dotenv) in problem(egress, "OPENROUTER_API_KEY")


def test_a_command_gets_its_words_as_written_and_the_variables_of_dotenv(egress, upstream, home):
    write_script(home / "fetch", '[ "$1" = "a b; \\$c" ] && [ -f egress.yaml ] && echo "$STORED"')

    proxy = egress.serve(
        {"STORED": OTHER_KEY}, credentials=acme({"command": ["~/fetch", "a b; $c"]})
    )

    assert key_sent(proxy, upstream) == OTHER_KEY


def test_a_refresh_that_fails_keeps_the_last_good_key_until_one_succeeds(egress, upstream, home):
    fetch = write_script(home / "fetch", f"echo {ACME_KEY}")
    proxy = egress.serve(credentials=acme({"command": [fetch]}, refresh="100ms"))

    write_script(home / "fetch", "echo the safe is sealed >&2; exit 7")
    assert "exited with 7: the safe is sealed" in wait_for("trouble", lambda: problem(egress))
    assert "the safe is sealed" in egress("status").stdout
    egress("allow", "acme.test")
    assert key_sent(proxy, upstream) == ACME_KEY

    write_script(home / "fetch", f"echo {OTHER_KEY}")
    wait_for("the new key", lambda: key_sent(proxy, upstream) == OTHER_KEY)
    assert problem(egress) is None


def test_a_source_that_hangs_stalls_nothing_and_ends_with_the_daemon(egress, upstream, home):
    fetch, note = write_script(home / "fetch", f"echo {ACME_KEY}"), home / "pid"
    proxy = egress.serve(credentials=acme({"command": [fetch], "refresh": "100ms"}))

    write_script(home / "fetch", f"sleep 600 & echo $! > {note}; wait")
    sleeper = int(wait_for("the command", lambda: note.exists() and note.read_text()))

    assert key_sent(proxy, upstream) == ACME_KEY  # which needs a leaf from the supervisor
    assert proxy.get(f"https://{DOCS}/").status == 200
    egress("stop")
    wait_until_gone(sleeper)


FAILURES = {
    "an error": ("echo no such item >&2; exit 3", "exited with 3: no such item"),
    "a key in the error": (f"echo bad key {ACME_KEY} >&2; exit 1", "bad key ***"),
    "a key and then an error": (f"echo {ACME_KEY}; exit 1", "exited with 1"),
    "silence": ("true", "empty"),
    "two lines": (f"echo {ACME_KEY}; echo login: me", "line break"),
    "a flood": ("yes", "more than"),
    "a hang": ("sleep 600", "did not finish within 0.2 s"),
    "no program": (None, "No such file"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failing_command_stops_the_start_by_name(egress, home, failure):
    script, cause = FAILURES[failure]
    if script:
        write_script(home / "fetch", script)
    limit = "200ms" if failure == "a hang" else "20s"
    egress.configure(credentials=acme({"command": ["~/fetch"], "timeout": limit}))

    said = egress("start", code=1).stderr

    assert "ACME_KEY" in said
    assert cause in said
    assert not egress.status()["running"]


def test_a_named_pipe_that_stays_silent_is_given_up(egress, home):
    os.mkfifo(home / "acme.key")
    egress.configure(credentials=acme({"file": "~/acme.key", "timeout": "100ms"}))

    with (home / "acme.key").open("r+b", buffering=0):
        said = egress("start", code=1).stderr

    assert "ACME_KEY" in said
    assert "timed out" in said


def test_an_edit_runs_no_command_again_and_a_reload_does(egress, home):
    runs = home / "runs"
    fetch = write_script(home / "fetch", f"echo >> {runs}; echo {ACME_KEY}")
    egress.serve(credentials=acme({"command": [fetch]}))

    egress("allow", "acme.test")
    egress("check", API)
    assert runs.read_text() == "\n"

    egress("reload")
    assert runs.read_text() == "\n\n"


def test_no_sandbox_may_write_what_a_source_would_run(egress, launcher, home):
    project = home / "project"
    (project / "bin").mkdir(parents=True)
    present, absent = write_script(project / "fetch", "true"), str(project / "not-yet")
    in_path = {"PATH": f"{project}/bin:{egress.environment['PATH']}"}
    cases = [([present], {}), (["/bin/sh", present], {}), ([absent], {}), (["/bin/sh", absent], {})]

    for command, env in [*cases, (["echo", "key"], in_path)]:
        egress.configure(credentials=acme({"command": command}, optional=True))
        said = refusal(launcher, ["--workspace", project], env=env)
        assert "the command that fetches a key" in said, command


# Keys in a command's complaints

SHAPELESS = {
    "with slashes": "AbCdEfGh12345/IjKlMnOp67890/QrStUvWx1234",
    "of plain words": "correct.horse.battery.staple",
    "short": "hunter22",
}


def all_that_is_told(egress) -> str:
    reloading = egress("reload", code=None)
    return egress.log + egress("status").stdout + str(egress.status()) + reloading.stderr


@pytest.mark.parametrize("key", SHAPELESS.values(), ids=SHAPELESS)
def test_a_key_that_we_hold_or_held_is_masked_whatever_its_shape(egress, upstream, home, key):
    fetch = write_script(home / "fetch", f"echo {key}")
    proxy = egress.serve(credentials=acme({"command": [fetch]}, refresh="100ms"))

    write_script(home / "fetch", f"echo first: {key} is stale >&2; exit 1")
    wait_for("trouble", lambda: problem(egress))
    assert "first: *** is stale" in all_that_is_told(egress)

    for number in range(6):  # more than a worker remembers for scrubbing responses
        write_script(home / "fetch", f"echo {(later := make_key(str(number)))}")
        egress("reload")
        wait_for("the next key", lambda later=later: key_sent(proxy, upstream) == later)
    write_script(home / "fetch", f"echo second: {key} is stale >&2; exit 1")
    wait_for("trouble", lambda: problem(egress))
    assert "second: *** is stale" in all_that_is_told(egress)
    assert key not in all_that_is_told(egress)


def test_other_commands_mask_a_key_that_only_the_daemon_has_held(egress, home):
    key = SHAPELESS["of plain words"]
    fetch = write_script(home / "fetch", f"echo {key}")
    egress.serve(credentials=acme({"command": [fetch]}, optional=True))
    write_script(home / "fetch", f"echo rejected {key} >&2; exit 1")

    for command in ("restart", "status"):
        done = egress(command)
        assert "rejected ***" in done.stdout + done.stderr
        assert key not in done.stdout + done.stderr


def test_a_plain_word_that_stands_for_a_key_is_not_masked(egress, home):
    fetch = write_script(home / "fetch", "echo ask ollama.test >&2; exit 1")
    egress.write_keys(LOCAL="ollama")
    egress.configure(credentials={"LOCAL": {"hosts": [DOCS]}} | acme({"command": [fetch]}))

    assert "ask ollama.test" in egress("start", code=1).stderr


def test_a_key_is_masked_in_the_complaint_of_another_keys_command(egress, home):
    key = SHAPELESS["of plain words"]
    fetch = write_script(home / "fetch", f"echo {ACME_KEY}")
    credentials = acme({"command": [fetch]}, refresh="100ms") | {"OTHER": {"hosts": [DOCS]}}
    egress.serve({"OTHER": key}, credentials=credentials)

    write_script(home / "fetch", f'echo "found $OTHER and {key[:16]} there" >&2; exit 1')

    assert "found *** and *** there" in wait_for("trouble", lambda: problem(egress))
    assert key[:12] not in all_that_is_told(egress)


def test_a_key_file_is_still_watched_while_dotenv_cannot_be_loaded(egress, upstream, home):
    (file := home / "acme.key").write_text(ACME_KEY)
    proxy = egress.serve(credentials=acme({"file": str(file)}) | {"OPENROUTER_API_KEY": None})
    egress.dotenv.unlink()
    egress.dotenv.mkdir()
    wait_for("trouble", lambda: problem(egress, "OPENROUTER_API_KEY"))

    for key in (OTHER_KEY, make_key("third")):
        file.write_text(key)
        wait_for("the new key", lambda key=key: key_sent(proxy, upstream) == key)


def test_a_command_that_hangs_ends_with_a_supervisor_that_is_killed(egress, home):
    fetch, note = write_script(home / "fetch", f"echo {ACME_KEY}"), home / "pids"
    egress.serve(credentials=acme({"command": [fetch], "refresh": "100ms"}))
    write_script(home / "fetch", f"sleep 60 & echo $$ $! > {note}; wait")
    pids = wait_for("the command", lambda: note.exists() and note.read_text()).split()

    os.kill(egress.status()["pid"], signal.SIGKILL)

    wait_until_gone(*map(int, pids))


def test_a_dotenv_that_is_a_named_pipe_is_waited_for(egress, upstream):
    egress.configure(credentials=acme("env"))
    os.mkfifo(egress.dotenv, 0o600)
    start = egress.spawn("start")

    def has_reader() -> int | None:
        time.sleep(0.2)  # a writer that is there at once would also satisfy one that never waits
        with suppress(OSError):
            return os.open(egress.dotenv, os.O_WRONLY | os.O_NONBLOCK)
        assert start.process.poll() is None, start.transcript
        return None

    with os.fdopen(wait_for("a reader", has_reader), "w") as pipe:
        pipe.write(f"ACME_KEY={ACME_KEY}\n")

    assert start.wait() == 0
    assert key_sent(egress.proxy(), upstream) == ACME_KEY
