"""Measures what agents do: long prompts, many keys, short-lived clients, and starting."""

import json
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from copies import make_project, seconds
from peers import direct
from stage import (
    CREDENTIAL,
    H1_HOST,
    OTHER_CORES,
    Egress,
    Stage,
    Target,
    first_line,
    pinned,
    running,
)
from works import download, per_request

TURN = per_request(2, {"work": "/turn/v1/messages", "connections": 2})
ROUND_TRIP = 0.05
KEY_KINDS = [("sk-or-v1-", 64), ("sk-ant-api03-", 94), ("sk-proj-", 156), ("ghp_", 36), ("", 32)]


def with_meter(stage: Stage, build: Path | None = None, **settings: str) -> Egress:
    egress = Egress(stage, build=build)
    egress.config["credentials"][CREDENTIAL] |= {"api": "anthropic", **settings}
    return egress


@contextmanager
def with_everything(stage: Stage, build: Path | None = None) -> Iterator[Target]:
    """As under `agent --budget`."""
    egress = with_meter(stage, build, budget="100000/day", provider_fetch="check")
    with egress.started() as target:
        yield target
        if not json.loads(egress("spend", "--json"))["usd"]:
            raise RuntimeError("the turns were not metered")


@contextmanager
def budget_delay(stage: Stage) -> Iterator[Callable[[], float]]:
    """In ms, at the median, for a turn whose answer comes at once."""

    def p50(target: Target) -> int:
        return stage.load(target, {"work": "/turn/at-once/v1/messages", "requests": 50})["p50_ns"]

    with (
        with_meter(stage, budget="100000/day").started() as budgeted,
        with_meter(stage).started() as watching,
    ):
        yield lambda: (p50(budgeted) - p50(watching)) / 1e6


@contextmanager
def many_keys(stage: Stage, text: str) -> Iterator[Callable[[], float]]:
    """A download of that text with 20 keys on its host, over our best case."""
    egress = Egress(stage)
    for number in range(19):
        prefix, length = KEY_KINDS[number % len(KEY_KINDS)]
        egress.keys[f"KEY_{number}"] = prefix + secrets.token_hex(length // 2)
        egress.config["credentials"][f"KEY_{number}"] = {"hosts": [H1_HOST]}
    with egress.started() as many, Egress(stage).started() as one:
        yield lambda: download(text)(stage, many, 1) / download("bytes")(stage, one, 1)


@contextmanager
def afar(target: Target) -> Iterator[Target]:
    relay = [sys.executable, Path(__file__).with_name("distance.py"), target.port, ROUND_TRIP]
    with running(pinned(OTHER_CORES, relay)) as distance:
        yield replace(target, port=int(first_line(distance)))


@contextmanager
def with_far_provider(stage: Stage) -> Iterator[tuple[Target, Target]]:
    """Our proxy, and the provider without it."""
    with direct(stage) as near, afar(near) as provider:
        egress = Egress(stage)
        egress.config["upstream"]["connect_to"] = {H1_HOST: f"127.0.0.1:{provider.port}"}
        with egress.started() as proxy:
            yield proxy, provider


def against_direct(stage: Stage, proxy: Target, provider: Target, work: str) -> Callable[[], float]:
    """From a new process's `connect` to its answer, over the same without a proxy."""

    def nanoseconds(target: Target) -> int:
        return stage.load(target, {"work": work})["whole_ns"]

    nanoseconds(proxy)
    return lambda: nanoseconds(proxy) / nanoseconds(provider)


@contextmanager
def first_byte(stage: Stage) -> Iterator[Callable[[], float]]:
    with with_far_provider(stage) as (proxy, provider):
        yield against_direct(stage, proxy, provider, "/echo")


@contextmanager
def early_dial(stage: Stage) -> Iterator[Callable[[], float]]:
    with with_far_provider(stage) as (proxy, provider), afar(proxy) as far_proxy:
        yield against_direct(stage, far_proxy, provider, "/echo/close")


@contextmanager
def agent_start(stage: Stage) -> Iterator[Callable[[], float]]:
    """In ms: to the agent's first output, less the time of `cp -a`."""
    egress = Egress(stage, {"agents": {"bench": {"command": ["echo"], "keys": [CREDENTIAL]}}})
    project = stage.new_folder() / "project"
    make_project(project, 1000)
    agent: list[str | Path] = ["env", "-C", project, egress.program, "agent", "--backend", "bwrap"]

    def measure() -> float:
        plain = seconds(egress, ["cp", "-a", project, project.with_name("plain")])
        shutil.rmtree(project.with_name("plain"))
        taken = seconds(egress, [*agent, "bench"], until_output=True)
        for copy in (egress.state / "copies").glob("[!.]*"):
            egress("discard", copy.name)
        return (taken - plain) * 1e3

    with egress.started():
        yield measure
