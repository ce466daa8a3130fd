"""`logs` shows the audit log to people, and nothing in it can act on their terminal."""

import json
import os
import random
import re
from itertools import count

import pytest

from harness.keys import bearer
from harness.processes import visible_text
from harness.records import COLOUR, DENIAL, append, record, screen
from harness.upstream import API, DENIED, DOCS


def paths(egress, *flags):
    return [
        json.loads(line)["path"] for line in egress("logs", "--json", *flags).stdout.splitlines()
    ]


def test_exchanges_are_listed_under_aligned_headings(egress, proxy, token):
    proxy.request("POST", f"https://{API}/v1/chat", bearer(token), b"x" * 2048)
    proxy.get(f"https://{DENIED}:8443/x")
    records = egress.audit(2)

    heading, served, denied = egress("logs").stdout.splitlines()

    assert heading.split() == ["TIME", "SANDBOX", "STATUS", "TOOK", "UP", "DOWN", "REQUEST"]
    assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  shared +200 .* 2.0 KiB +24 B  ", served)
    assert served[heading.index("REQUEST") :] == f"POST {API}/v1/chat  ACME_KEY"
    assert denied[heading.index("REQUEST") :] == f"GET  {DENIED}:8443/x  host_not_allowed"
    assert list(map(json.loads, egress("logs", "--json").stdout.splitlines())) == records


def test_each_filter_picks_its_records_from_all_files(egress):
    append(egress, record(path="/old", time="2020-01-31T12:00:00.000Z"), name="audit.log.2")
    append(egress, record(90, path="/ci", sandbox="ci", host=DOCS), name="audit.log.1")
    append(egress, record(5, path="/no", sandbox="dev", host="other.test", port=80, **DENIAL))
    append(egress, record(path="/new"))

    for flags, expected in {
        "": "/old /ci /no /new",
        "--sandbox ci": "/ci",
        "--sandbox ci --sandbox dev": "/ci /no",
        f"--host {DOCS.upper()}": "/ci",
        "--host *.acme.test": "/old /ci /new",
        "--host other.test:443": "",
        "--denied": "/no",
        "--since 1h": "/no /new",
        "--since 2h --until 1m": "/ci /no",
        "--until 2020-02-02": "/old",
        "--since 2020-01-31T12:00:01Z --last 9": "/ci /no /new",
        "--sandbox shared -n 1": "/new",
        "-n 0": "",
    }.items():
        assert paths(egress, *flags.split()) == expected.split(), flags


def test_the_last_records_are_those_that_reading_everything_ends_with(egress):
    """Lines of every length cross the blocks that are read, in three files, among damaged ones."""
    chance, numbers = random.Random(1), count()
    for name in ("audit.log.2", "audit.log.1", "audit.log"):
        for _ in range(150):
            path = f"/{next(numbers)}/" + chance.choice('x"') * chance.choice([0, 900, 9000])
            append(egress, record(path=path, sandbox=chance.choice(["ci", "dev"])), name=name)
        append(egress, record(path="/" + "x" * 200_000), name=name)
        with (egress.state / name).open("a") as log:
            log.write("\n" + "damaged" * 400_000 + "\n" + json.dumps(record(path="/unfinished")))

    for flags in ([], ["--sandbox", "ci"]):
        everything = paths(egress, *flags)
        for last in (1, 2, 70, 151, 152, 400, 1000):
            assert paths(egress, *flags, "-n", last) == everything[-last:]


def test_the_last_records_are_found_without_reading_the_rest(egress):
    append(egress, *[record()] * 20_000, record(path="/last"))
    follower = egress.spawn("logs", "--follow", "-n", "3")

    follower.expect("/last")

    if not (counts := visible_text(follower.process.pid, "io")):
        pytest.skip("only root can see how much a process that is not dumpable has read")
    assert int(re.search(r"rchar: (\d+)", counts)[1]) < 1 << 20


def test_a_record_means_the_same_however_its_json_is_spelled(egress):
    entry = record(time="2020-01-31T23:59:59.999Z", bytes_up=2048, ms=7, scrubbed=True, **DENIAL)
    append(egress, entry, dict(reversed(entry.items())), entry | {"later": [1]})
    append(egress, entry | {"time": "2020-02-01T00:59:59.999+01:00", "ms": 7.0})

    lines = egress("logs", "--since", entry["time"], "--until", entry["time"]).stdout.splitlines()

    assert lines[1:] == [lines[1]] * 4
    assert re.search(r"403 +7 ms 2.0 KiB .* host_not_allowed  key masked", lines[1])


def test_times_are_read_and_shown_in_the_local_zone(egress):
    append(egress, record(time="2020-01-31T23:30:00.000Z"))

    done = egress("logs", "--since", "2020-02-01 01:00", env={"TZ": "EAST-2"})

    assert "2020-02-01 01:30:00" in done.stdout


def test_a_bad_filter_is_refused_by_name(egress):
    for flag, value in {"--since": "soon", "--until": "", "--host": "a b", "--last": "x"}.items():
        assert flag in egress("logs", flag, value, code=2).stderr


def test_an_empty_log_is_said_to_be_so_and_damaged_lines_are_passed_over(egress):
    assert "no such record" in egress("logs").stderr

    append(egress)
    (egress.state / "audit.log").write_text('{"half\n[]\n{}\n')
    append(egress, record(path="/whole"))

    assert "/whole" in egress("logs").stdout


@pytest.mark.heavy
def test_following_loses_and_repeats_nothing_across_rotations(egress):
    proxy = egress.serve(limits={"audit_bytes": "4KiB", "audit_files": 20})
    connection = proxy.tunnel(DOCS)
    sent = [f"/{number}/{'x' * 900}" for number in range(12)]
    connection.get(sent[0])
    follower = egress.spawn("logs", "-f", "--json")
    follower.expect("/0/")

    for path in sent[1:]:
        connection.get(path)
    follower.expect(r"/11/.*\n")

    assert (egress.state / "audit.log.2").exists()
    assert [json.loads(line)["path"] for line in follower.output.splitlines()] == sent


def test_following_goes_on_when_the_file_is_moved_away_or_emptied(egress):
    append(egress, record(path="/rotated"), name="audit.log.1")
    os.utime(egress.state / "audit.log.1", (1, 1))
    append(egress, record(path="/first"))
    follower = egress.spawn("logs", "--follow")
    follower.expect("/first")

    (egress.state / "audit.log").rename(egress.home / "archived")
    append(egress, record(path="/second-and-longer"))
    follower.expect("/second")
    (egress.state / "audit.log").write_text("")
    append(egress, record(path="/third"))
    follower.expect("/third")

    assert re.findall(r"/(\w+)", follower.output) == ["rotated", "first", "second", "third"]


@pytest.mark.heavy
def test_what_a_client_sends_reaches_no_terminal_as_an_escape(egress, proxy):
    targets = [b"/\x1b[2J", "/\u009b2J\u202e".encode(), b"/\x9b2J\x7f"]
    for target in targets:
        connection = proxy.tunnel(DOCS)
        connection.send(b"GET %s HTTP/1.1\r\nHost: %s\r\n\r\n" % (target, DOCS.encode()))
        connection.response()
    egress.audit(len(targets))

    for command in ("logs", "logs --json", "stats", "stats --json"):
        assert re.fullmatch(r"[ -~\n\t]+", screen(egress, 200, *command.split())), command


@pytest.mark.parametrize("command", ["logs", "stats"])
def test_control_characters_in_any_field_are_spelled_out(egress, command):
    fields = ("sandbox", "method", "host", "path", "code", "credential")
    append(egress, record(**dict.fromkeys(fields, "\x1b]0;\x07\u009b\r")))

    shown = screen(egress, 200, command)

    assert r"\x1b" in shown
    assert re.fullmatch(r"[ -~\n]+", shown)


def test_json_is_ascii_and_loses_nothing(egress):
    name = "\x7f\u009b\u202e\U0001f511"
    append(egress)
    line = json.dumps(record(host=name), ensure_ascii=False)
    (egress.state / "audit.log").write_text(line + "\n")

    logs, stats = (egress(command, "--json").stdout for command in ("logs", "stats"))

    assert re.fullmatch(r"[ -~\n\t]+", logs + stats)
    assert json.loads(logs)["host"] == json.loads(stats)["hosts"][0]["name"] == name


@pytest.mark.parametrize("command", ["logs", "stats"])
@pytest.mark.heavy
def test_colour_is_for_terminals_without_no_color(egress, command):
    append(egress, record(), record(**DENIAL))

    coloured = screen(egress, 120, command, env={"NO_COLOR": ""})

    assert "\x1b[31m" in coloured
    assert COLOUR.sub("", coloured) == screen(egress, 120, command, env={"NO_COLOR": "1"})
    assert "\x1b" not in screen(egress, 120, command, env={"NO_COLOR": "", "TERM": "dumb"})
    assert "\x1b" not in egress(command, env={"TERM": "xterm"}).stdout


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.heavy
def test_a_terminal_gets_lines_that_fit_and_a_pipe_gets_them_whole(egress, columns):
    path, name = "/long" * 40, "a-sandbox-with-a-long-name"
    append(egress, record(path=path, sandbox=name), record(path=path, **DENIAL))

    _, day, served, denied = screen(egress, columns, "logs").splitlines()

    assert re.fullmatch(r"\d{4}-\d\d-\d\d", day)
    assert len(served) == columns
    assert f"{API}/long" in served
    assert denied.endswith("...  host_not_allowed")
    assert len(denied) == columns
    assert re.search(f"{name} .*{path}", egress("logs").stdout)


def test_denied_hosts_are_listed_as_json_for_review(configured):
    append(configured, record(host=DENIED, **DENIAL), record(host=DENIED, sandbox="ci", **DENIAL))

    listed = json.loads(configured("allow", "--review", "--json").stdout)

    assert listed == [{"host": DENIED, "requests": 2, "read_only": True, "sandbox": "ci"}]
    assert "--review" in configured("allow", "--json", DENIED, code=2).stderr
