"""The measurements. Each returns the figures of one round, for one contender or for ours alone."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from image import curl_image, find_engine
from peers import direct
from stage import (
    CREDENTIAL,
    H1_HOST,
    OTHER_CORES,
    Egress,
    Options,
    Stage,
    Target,
    cpu_seconds,
    first_line,
    make_key,
    memory_kib,
    pinned,
    running,
)

REQUESTS = 6400  # in a round; short, so that the contenders meet the machine in one mood
POST = {"work": "/echo/api/v1/projects/proj_0123456789abcdef/chat/completions", "connections": 32}
ALONE = POST | {"connections": 1}


class NotMeasured(Exception):
    """This machine or this contender cannot do it."""


def cpu_for(stage: Stage, target: Target, options: Options) -> float:
    """In seconds. The pause lets logs that are written in batches be counted too."""
    before = cpu_seconds(target.pid)
    stage.load(target, options)
    time.sleep(0.11)
    return cpu_seconds(target.pid) - before


def per_request(requests: int, options: Options) -> Callable[[Stage, Target, int], float]:
    def measure(stage: Stage, target: Target, slowness: int) -> float:
        count = requests // slowness
        return cpu_for(stage, target, {**options, "requests": count}) / count * 1e6

    return measure


def download(text: str) -> Callable[[Stage, Target, int], float]:
    """For 1 GiB, from a part of that."""

    def measure(stage: Stage, target: Target, slowness: int) -> float:
        share = 8 if text == "bytes" and slowness == 1 else 16
        return cpu_for(stage, target, {"work": f"/{text}/{2**30 // share}"}) * share

    return measure


def event(stage: Stage, target: Target, _slowness: int) -> float:
    """Of a lone stream, so that no two events share a wake-up."""
    events = 200
    return cpu_for(stage, target, {"work": f"/events/{events}"}) / events * 1e6


def added_latency(percentile: str) -> Callable[[Stage, Target, int], float]:
    def measure(stage: Stage, target: Target, slowness: int) -> float:
        options = {"work": "/echo", "requests": 1000 // slowness}
        with direct(stage) as bare:
            return (
                stage.load(target, options)[percentile] - stage.load(bare, options)[percentile]
            ) / 1e3

    return measure


@contextmanager
def idle_streams(stage: Stage, target: Target, count: int, host: str = H1_HOST) -> Iterator[None]:
    options = {"hosts": host, "work": "/idle", "requests": count, "connections": count, "hold": 1}
    with running(stage.load_command(target, options)) as load:
        first_line(load)
        yield
        if load.poll() is not None:
            raise RuntimeError("the proxy cut a stream that was to stay idle")


def idle_stream(stage: Stage, target: Target, streams: int, host: str) -> float:
    """In KiB, for a proxy that has just started and served a few requests."""
    stage.load(target, {"hosts": host, "requests": 64, "connections": 4})
    before = memory_kib(target.pid, "Anonymous")
    with idle_streams(stage, target, streams, host):
        time.sleep(0.5)
        return (memory_kib(target.pid, "Anonymous") - before) / streams


def idle_daemon(target: Target) -> float:
    time.sleep(1)  # for the spare worker
    return memory_kib(target.pid) / 1024


def idle_sandbox(stage: Stage, count: int, is_whole: bool) -> float:
    """In MiB: the daemon's growth. `is_whole` adds `run`, our helper, bubblewrap and a `cat`.
    Each has made a request, so its worker is warm."""
    egress = Egress(stage)
    call = f'curl -sSf https://{H1_HOST}/bytes/9 -H "Authorization: Bearer ${CREDENTIAL}"'
    command = [str(egress.program), "run", "--backend", "bwrap", "--", "sh", "-c"]
    with egress.started() as target, ExitStack() as sandboxes:
        before, launchers = idle_daemon(target), []
        for _ in range(count):
            script = f"{call} && echo && exec cat"
            options = {"env": egress.environment, "stderr": subprocess.DEVNULL}
            launchers.append(sandboxes.enter_context(running([*command, script], **options)))
            first_line(launchers[-1])
        growth = idle_daemon(target) - before
        if is_whole:
            growth += sum(memory_kib(each.pid) for each in launchers) / 1024
        return growth / count


def seconds_for(command: list[str], environment: dict[str, str]) -> float:
    started = time.monotonic()
    subprocess.run(command, env=environment, input="", capture_output=True, check=True, text=True)
    return time.monotonic() - started


@contextmanager
def launching(stage: Stage) -> Iterator[Callable[[], float]]:
    """In ms. The bare container has the same limits, folders and isolation, but nothing of ours."""
    egress = Egress(stage)
    if not (engine := find_engine()):
        raise NotMeasured
    egress.environment["DOCKER_HOST"] = engine
    image = curl_image("hermes-egress-demo").build()
    ours = [str(egress.program), "run", "--image", image, "--", "sh", "-c", ":"]
    bare = ["docker", "run", "--rm", "-i", "--init", "--network=none", "--log-driver=none"]
    bare += ["--cpus=1", "--memory=5120m", "--pids-limit=2048", "--shm-size=1g", "--cap-drop=ALL"]
    bare += ["--security-opt=no-new-privileges", "--workdir=/workspace"]
    bare += [f"--tmpfs={folder}" for folder in ("/tmp", "/var/tmp", "/run", "/workspace")]
    bare += [image, "sh", "-c", ":"]
    with egress.started():
        seconds_for(ours, egress.environment)
        yield (
            lambda: (
                (seconds_for(ours, egress.environment) - seconds_for(bare, egress.environment))
                * 1e3
            )
        )


def with_policy(stage: Stage, rules: int, credentials: int) -> Egress:
    egress = Egress(stage, {"allow": [f"host{number}.acme.test" for number in range(rules)]})
    for number in range(credentials - 1):
        egress.keys[f"KEY_{number}"] = make_key()[number % 10 :]
        egress.config["credentials"][f"KEY_{number}"] = {"hosts": [f"api{number}.acme.test"]}
    return egress


@contextmanager
def large_policy(stage: Stage) -> Iterator[Callable[[], float]]:
    measure = per_request(REQUESTS, POST)
    with (
        with_policy(stage, 1000, 100).started() as large,
        with_policy(stage, 10, 1).started() as small,
    ):
        yield lambda: measure(stage, large, 1) / measure(stage, small, 1)


@contextmanager
def link_cost(stage: Stage) -> Iterator[Callable[[], float]]:
    """The load generator runs in a bubblewrap sandbox, and comes in through its link."""
    egress, options = Egress(stage), POST | {"requests": REQUESTS}
    script = f'printf %s "${CREDENTIAL}" >/tmp/token; echo up; while read -r _; do /load '
    script += "ip=127.77.0.1 port=3128 tunnel=1 token=/tmp/token ca=$SSL_CERT_FILE "
    script += " ".join(f"{name}={value}" for name, value in options.items()) + "; done"
    mount = f"{stage.build}/bench/load:/load:ro"
    run = [egress.program, "run", "--backend", "bwrap", "-v", mount, "--", "sh", "-c", script]
    command = pinned(OTHER_CORES, run)

    def ratio() -> float:
        assert sandbox.stdin
        before = cpu_seconds(target.pid)
        print(file=sandbox.stdin, flush=True)
        assert json.loads(first_line(sandbox))["requests"] == options["requests"]
        time.sleep(0.11)
        return (cpu_seconds(target.pid) - before) / cpu_for(stage, target, options)

    with (
        egress.started() as target,
        running(command, env=egress.environment, stderr=subprocess.DEVNULL) as sandbox,
    ):
        first_line(sandbox)
        yield ratio


@contextmanager
def worker_spread(stage: Stage) -> Iterator[Callable[[], float]]:
    """The connections of the busiest of four workers, over the mean."""
    egress = Egress(stage, {"workers": 4})

    def descriptors() -> list[int]:
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in workers]  # noqa: PTH208

    def spread() -> float:
        time.sleep(0.3)
        before = descriptors()
        with idle_streams(stage, target, 2000):
            gained = [now - then for now, then in zip(descriptors(), before, strict=True)]
        return max(gained) / (sum(gained) / len(gained))

    with egress.started() as target:
        workers = egress.status()["workers"]
        yield spread


@contextmanager
def replacement(stage: Stage) -> Iterator[Callable[[], float]]:
    """In ms: from SIGKILL to the first response, the load generator's own start included."""
    egress = Egress(stage)

    def outage() -> float:
        time.sleep(1.2)  # one that dies younger is replaced after a pause
        (worker,) = egress.status()["workers"]
        started = time.monotonic()
        os.kill(worker, signal.SIGKILL)
        stage.load(target, {})
        return (time.monotonic() - started) * 1e3

    with egress.started() as target:
        yield outage
