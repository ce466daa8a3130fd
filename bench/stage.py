"""What the benchmark and the soak share: upstreams, the load generator, and our own proxy."""

import json
import math
import os
import resource
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from authority import Authority

H1_HOST, H2_HOST = "api.acme.test", "h2.acme.test"
CREDENTIAL = "OPENROUTER_API_KEY"
CORES = sorted(os.sched_getaffinity(0))
PROXY_CORE, OTHER_CORES = {CORES[-1]}, set(CORES[:-1] or CORES)
LONGEST_RUN = 900

Options = Mapping[str, object]


def make_key() -> str:
    return "sk-or-v1-" + secrets.token_hex(32)


def pinned(cores: Iterable[int], command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]


def end_in_order() -> None:
    """Has SIGTERM end what was started, too."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))


def allow_descriptors(wanted: int) -> int:
    """Raises the limit as far as this user may, and returns it."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, max(hard, wanted)))
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, wanted), hard))
    return min(hard, wanted)


def family(pid: int) -> list[int]:
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in family(int(child)))]


def cpu_seconds(pid: int) -> float:
    """Of all threads of the process and its descendants, in user and in kernel mode."""
    files = (
        file for each in family(pid) for file in Path(f"/proc/{each}/task").glob("*/schedstat")
    )
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def count_events(event: str, pid: int, work: Callable[[], object]) -> float:
    """What perf counts in that process and its descendants during the work; NaN if it cannot."""
    perf = ["perf", "stat", "-x,", "-e", event, "-p", ",".join(map(str, family(pid)))]
    with running([*perf, "sh", "-c", "echo counting; cat"], stderr=subprocess.PIPE) as counting:
        assert counting.stdout
        if counting.stdout.readline():
            work()
        figure = counting.communicate()[1].partition(",")[0]
    return float(figure) if figure[:1].isdigit() else math.nan


def can_count(event: str) -> bool:
    """Most virtual machines have no counters."""
    return bool(shutil.which("perf")) and not math.isnan(
        count_events(event, os.getpid(), os.getpid)
    )


def memory_kib(pid: int, field: str = "Pss") -> int:
    """Only root can read this of a process that is not dumpable."""
    text = "".join(Path(f"/proc/{each}/smaps_rollup").read_text() for each in family(pid))
    return sum(int(line.split()[1]) for line in text.splitlines() if line.startswith(f"{field}:"))


@dataclass
class Target:
    """What the load generator needs in order to use a proxy."""

    port: int
    ca: Path
    token_file: Path
    tunnels: bool
    pid: int = 0


class Stage(ExitStack):
    """A folder, a CA, and two upstreams: one for HTTP/1.1 and one for HTTP/2."""

    def __init__(self, build: Path, keys: int = 1) -> None:
        super().__init__()
        self.build = build.resolve()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="egress-bench-")))
        self.keys = [make_key() for _ in range(keys)]
        self.authority = Authority(self.folder)
        self.identity = self.authority.issue([H1_HOST, H2_HOST])
        self.upstreams = {H1_HOST: self._serve("http/1.1"), H2_HOST: self._serve("h2")}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def load_command(self, target: Target, options: Options) -> list[str]:
        reach = {"port": target.port, "ca": target.ca, "token": target.token_file}
        words = {**reach, "tunnel": int(target.tunnels), **options}
        command = [self.build / "bench/load", *(f"{name}={words[name]}" for name in words)]
        return pinned(OTHER_CORES, command)

    def load(self, target: Target, options: Options) -> dict[str, int]:
        output = subprocess.check_output(self.load_command(target, options), timeout=LONGEST_RUN)
        figures: dict[str, int] = json.loads(output)
        return figures

    def _serve(self, protocol: str) -> str:
        files = [f"certificate={self.identity.certificate}", f"private={self.identity.key}"]
        command = [self.build / "bench/upstream", *files, f"keys={','.join(self.keys)}"]
        server = self.enter_context(
            running(pinned(OTHER_CORES, [*command, f"protocol={protocol}"]))
        )
        return first_line(server)


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired, ValueError):
                process.communicate(timeout=10)  # its last words must find a reader
            process.kill()


def first_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    if line := process.stdout.readline().strip():
        return line
    raise RuntimeError(f"{process.args!r} ended with {process.wait()}")


class Egress:
    """An installation of our proxy, as it ships: confined, scrubbing, and with the audit log on."""

    def __init__(
        self, stage: Stage, config: Options | None = None, build: Path | None = None
    ) -> None:
        self.home = stage.new_folder()
        self.state = self.home / "egress"
        self.program = (build or stage.build).resolve() / "hermes-egress"
        self.environment = {"PATH": os.environ["PATH"], "HERMES_HOME": str(self.home)}
        self.environment |= {"HOME": str(self.home)}
        self.keys = {CREDENTIAL: stage.keys[0]}
        self.config: dict[str, Any] = {
            "listen": "127.0.0.1:0",
            "credentials": {CREDENTIAL: {"hosts": list(stage.upstreams)}},
            "upstream": {
                "ca_file": str(stage.authority.certificate),
                "connect_to": stage.upstreams,
            },
            **(config or {}),
        }
        self.state.mkdir(0o700)

    def __call__(self, *arguments: str) -> str:
        command = pinned(PROXY_CORE, [self.program, *arguments])
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def write(self) -> None:
        replace(self.state / "egress.yaml", json.dumps(self.config))
        replace(self.home / ".env", "".join(f"{name}={key}\n" for name, key in self.keys.items()))

    def status(self) -> Any:
        return json.loads(self("status", "--json", "--show-tokens"))

    def target(self) -> Target:
        """With the token as it is now."""
        status = self.status()
        replace(self.home / "token", status["credentials"][0]["token"])
        port = int(status["listen"][0].rpartition(":")[2])
        return Target(port, self.state / "ca.crt", self.home / "token", True, status["pid"])

    @contextmanager
    def started(self) -> Iterator[Target]:
        """Attached, so that the scheduler treats it as it does the peers."""
        self.write()
        command = pinned(PROXY_CORE, [self.program, "start", "--foreground"])
        options = {"env": self.environment, "stderr": subprocess.STDOUT}
        with running(command, **options) as daemon:
            if "serving" not in (said := first_line(daemon)):
                raise RuntimeError(said)
            yield self.target()


def replace(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)
