"""One installation of the program under test, in a home folder of its own."""

import fcntl
import json
import os
import re
import signal
import socket
import struct
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import yaml

from harness.client import Proxy
from harness.keys import ACME_KEY, MARK, OPENROUTER_KEY
from harness.processes import Conversation, Piped, Terminal, family_of, is_alive, wait_until_gone
from harness.upstream import API, DOCS
from harness.waiting import wait_for

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HERMES_EGRESS_BINARY", REPOSITORY / "build/hermes-egress")).resolve()
BRIDGE = BINARY.with_name("hermes-egress-bridge")
PROGRAMS = (BINARY, BRIDGE, BINARY.with_name("hermes-egress-helper"))

SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|runtime error:")
WORKER_DEATH = "ended unexpectedly"
FLOCK = "hhqqi4x"  # struct flock: its type, whence, start, length and pid

ACME = {"hosts": [API], "in": {"headers": ["Authorization", "X-Acme-Key"], "query": ["key"]}}
DEFAULT_CONFIG = {
    "listen": "127.0.0.1:0",
    "credentials": {"OPENROUTER_API_KEY": None, "ACME_KEY": ACME},
    "allow": [DOCS],
}
DEFAULT_KEYS = {"OPENROUTER_API_KEY": OPENROUTER_KEY, "ACME_KEY": ACME_KEY}


def is_sanitized() -> bool:
    return b"__asan_init" in BINARY.read_bytes()


def is_instrumented() -> bool:
    """For the sanitizers or for coverage, and so without seccomp and Landlock."""
    return is_sanitized() or b"__gcov_init" in BINARY.read_bytes()


def clean_environment(home: Path) -> dict[str, str]:
    """None of the machine's keys, proxies or CA settings."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "ASAN_OPTIONS": "detect_leaks=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


class Egress:
    def __init__(self, home: Path, ca_file: Path, pins: dict[str, str]):
        self.home = home
        self.folder = home  # where commands start
        self.state = home / ".hermes" / "egress"
        self.dotenv = home / ".hermes" / ".env"
        self.environment = clean_environment(home)
        self.ca_file = ca_file
        self.pins = pins
        self.program = [str(BINARY)]  # a test may put a wrapper in front, such as nsenter
        self.new_socket = socket.socket
        self._cleanup = ExitStack()
        self._outputs: list[str] = []
        self._conversations: list[Conversation] = []
        self._harmed_workers: set[int] = set()

    # Files

    @property
    def config(self) -> Path:
        return self.state / "egress.yaml"

    @property
    def log(self) -> str:
        log = self.state / "daemon.log"
        return log.read_text(errors="replace") if log.exists() else ""

    def write_keys(self, **keys: str) -> None:
        self.dotenv.parent.mkdir(exist_ok=True)
        self.dotenv.touch(0o600)
        self.dotenv.write_text("".join(f"{name}={key}\n" for name, key in keys.items()))

    def write_config(self, text: str) -> None:
        self.state.mkdir(0o700, parents=True, exist_ok=True)
        self.config.touch(0o600)
        self.config.write_text(text)

    def configure(self, **sections) -> None:
        """Writes the default config with these sections in place of its own."""
        self._write_pinned(DEFAULT_CONFIG | sections)

    def pin(self, **sections) -> None:
        """Points the config that `setup` wrote at the stand-ins, and at a free port."""
        written = yaml.load(self.config.read_text(), yaml.CSafeLoader)
        self._write_pinned(written | {"listen": "127.0.0.1:0"} | sections)

    def snapshot(self) -> dict[Path, bytes]:
        """Every file of the home folder but logs and locks, to show that nothing has changed."""
        files = (file for file in self.home.rglob("*") if file.is_file())
        return {file: file.read_bytes() for file in files if file.suffix not in {".log", ".lock"}}

    def audit(self, count: int, name: str = "audit.log") -> list[dict]:
        """The audit records, once there are at least that many."""
        log = self.state / name
        wait_for(
            f"{count} audit records", lambda: log.exists() and log.read_text().count("\n") >= count
        )
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    def connections(self, count: int) -> list[dict]:
        """The broker's records, likewise."""
        return self.audit(count, "connections.log")

    # Commands

    def __call__(
        self, *arguments, code: int | None = 0, env: dict | None = None, stdin: str = ""
    ) -> subprocess.CompletedProcess:
        """Runs a command to its end, and checks its exit code unless `code` is None."""
        done = subprocess.run(
            self._command(arguments),
            **self._options(env),
            input=stdin,
            capture_output=True,
            errors="replace",
            start_new_session=True,  # away from the terminal of whoever runs the tests
            timeout=60,
        )
        self._outputs.append(done.stdout + done.stderr)
        assert code in (None, done.returncode), f"exit {done.returncode}: {self._outputs[-1]}"
        return done

    def spawn(self, *arguments, env: dict | None = None, kind: type[Piped] = Piped) -> Piped:
        return self._adopt(kind(self._command(arguments), **self._options(env)))

    def on_terminal(self, *arguments, env: dict | None = None) -> Terminal:
        options = self._options({"TERM": "xterm", "NO_COLOR": "1"} | (env or {}))
        return self._adopt(Terminal(self._command(arguments), **options))

    def status(self) -> dict:
        return json.loads(self("status", "--json", "--show-tokens", code=None).stdout)

    def credentials(self) -> dict[str, dict]:
        return {credential["name"]: credential for credential in self.status()["credentials"]}

    def serve(self, keys: dict[str, str] = DEFAULT_KEYS, **sections) -> Proxy:
        """Configures and starts the daemon, and returns a client for it."""
        self.write_keys(**keys)
        self.configure(**sections)
        self("start")
        return self.proxy()

    def proxy(self) -> Proxy:
        status = self.status()
        tokens = {entry["name"]: entry.get("token") for entry in status["credentials"]}
        ca_file = self.state / "ca.crt"
        return Proxy(status["listen"][0], ca_file, tokens, self.new_socket, self._cleanup)

    def client_environment(self) -> dict[str, str]:
        """What a program on the host needs in order to use the shared listener."""
        variables = json.loads(self("env", "--format", "json").stdout)
        assert variables["HTTPS_PROXY"].startswith("http://127.0.0.1:"), "clients would go direct"
        return clean_environment(self.home) | variables

    def harm_worker(self, pid: int, harm: signal.Signals) -> None:
        """Signals a worker, whose unexpected end is then no fault."""
        self._harmed_workers.add(pid)
        os.kill(pid, harm)

    def kill_worker(self, pid: int) -> None:
        self.harm_worker(pid, signal.SIGKILL)
        wait_until_gone(pid)

    # The end of every test

    def close(self) -> None:
        try:
            self._cleanup.close()
        finally:
            self._stop_daemon()

    def check_for_faults(self) -> None:
        places = {"a command's output": "\n".join(self._outputs)}
        places["a program's output"] = "\n".join(talk.transcript for talk in self._conversations)
        for file in self.state.rglob("*"):
            if file.is_file():
                places[file.name] = places.get(file.name, "") + file.read_text(errors="replace")
        for place, text in places.items():
            if SANITIZER_REPORT.search(text):
                raise AssertionError(f"a sanitizer report in {place}:\n{text}")
            if MARK in text:
                raise AssertionError(f"a key in {place}:\n{text}")
        assert self.log.count(WORKER_DEATH) <= len(self._harmed_workers), self.log

    def _daemon_pid(self) -> int | None:
        """From the daemon's lock, which is much quicker to ask than `status`."""
        with suppress(OSError), (self.state / "daemon.lock").open() as lock:
            wanted = struct.pack(FLOCK, fcntl.F_WRLCK, 0, 0, 0, 0)
            kind, *_, pid = struct.unpack(FLOCK, fcntl.fcntl(lock, fcntl.F_GETLK, wanted))
            return None if kind == fcntl.F_UNLCK else pid
        return None

    def _stop_daemon(self) -> None:
        """Waits for the workers too, since a leak is reported only as a process exits."""
        pid = self._daemon_pid()
        if pid is None:
            return
        family = family_of(pid)
        try:
            self("stop")
            wait_until_gone(*family)
        finally:
            for survivor in filter(is_alive, family):
                os.kill(survivor, signal.SIGKILL)

    def _write_pinned(self, config: dict) -> None:
        upstream = {"ca_file": str(self.ca_file), "connect_to": self.pins}
        config["upstream"] = upstream | (config.get("upstream") or {})
        self.write_config(yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False))

    def _command(self, arguments: tuple) -> list[str]:
        return [*self.program, *map(str, arguments)]

    def _options(self, env: dict | None) -> dict:
        return {"env": self.environment | (env or {}), "cwd": self.folder}

    def _adopt(self, conversation):
        self._conversations.append(conversation)
        return self._cleanup.enter_context(closing(conversation))
