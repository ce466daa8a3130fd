"""How the time of a command and the daemon's memory grow, at 1, 10 and 100 times the usual size."""

import argparse
import json
import secrets
import statistics
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

from stage import CREDENTIAL, H1_HOST, Egress, Stage, end_in_order, family, make_key

ROUNDS, SCALES = 9, (1, 10, 100)

# In each, {} stands for the number of the round.
MINT = ["token", "mint", "new-{}"]
RUN = ["run", "--backend", "local", "true"]
ALLOW = ["allow", "new-{}.acme.test"]


def add_names(egress: Egress, count: int) -> None:
    holders = [
        {
            "name": f"job-{number}",
            "only": [CREDENTIAL],
            "tokens": {CREDENTIAL: f"sk-or-v1-hegress{secrets.token_hex(24)}"},
        }
        for number in range(count)
    ]
    (egress.state / "tokens.json").write_text(json.dumps({"version": 1, "holders": holders}))


def add_credentials(egress: Egress, count: int) -> None:
    for number in range(1, count):
        egress.keys[f"KEY_{number}"] = make_key()
        egress.config["credentials"][f"KEY_{number}"] = {"hosts": [f"{number}.acme.test"]}


def add_rules(egress: Egress, count: int) -> None:
    egress.config["allow"] = [f"{number}.acme.test" for number in range(count)]


def add_records(egress: Egress, count: int) -> None:
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    usual = {"time": now, "ms": 120, "method": "POST", "port": 443, "path": "/v1/chat/completions"}
    usual |= {"status": 200, "decision": "allow", "code": None, "credential": CREDENTIAL}
    usual |= {"bytes_up": 1024, "bytes_down": 4096, "complete": True, "scrubbed": False}
    egress.config["limits"] = {"audit_bytes": "1GiB"}
    with (egress.state / "audit.log").open("w") as log:
        for number in range(count):
            own = {"sandbox": f"run-{number % 30}", "host": f"{number % 41}.{H1_HOST}"}
            print(json.dumps(usual | own, separators=(",", ":")), file=log)


Prepare = Callable[[Egress, int], None]

WORKS: list[tuple[str, int, Prepare, list[list[str]]]] = [
    ("minted names", 100, add_names, [MINT, RUN]),
    ("credentials", 3, add_credentials, [MINT, RUN, ["reload"]]),
    ("rules", 100, add_rules, [MINT, RUN, ALLOW]),
    ("audit records", 10_000, add_records, [["logs", "-n", "10"], ["stats"]]),
]


def milliseconds(egress: Egress, command: list[str]) -> str:
    times = []
    for number in range(ROUNDS):
        start = time.monotonic()
        egress(*(word.format(number) for word in command))
        times.append(time.monotonic() - start)
    return f"{statistics.median(times) * 1000:.0f} ms"


def memory(pid: int) -> str:
    lines = "".join(Path(f"/proc/{each}/status").read_text() for each in family(pid)).splitlines()
    return f"{sum(int(line.split()[1]) for line in lines if 'RssAnon' in line) / 1024:.1f} MiB"


def measure(stage: Stage, count: int, prepare: Prepare, commands: list[list[str]]) -> list[str]:
    egress = Egress(stage)
    prepare(egress, count)
    with egress.started() as target:
        return [memory(target.pid), *(milliseconds(egress, command) for command in commands)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    end_in_order()
    print("| Usual size | Measured | At that size | At 10 times | At 100 times |")
    print("|---|---|---|---|---|")
    with Stage(parser.parse_args().build) as stage:
        for what, usual, prepare, commands in WORKS:
            columns = [measure(stage, usual * scale, prepare, commands) for scale in SCALES]
            titles = [" ".join(word for word in each if "{}" not in word) for each in commands]
            titles = ["The daemon's memory", *(f"`{title}`" for title in titles)]
            for title, *figures in zip(titles, *columns, strict=True):
                print(f"| {usual:,} {what} | {title} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
