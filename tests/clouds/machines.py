"""The sandboxes of a stand-in cloud: real commands, under bubblewrap, with files that last.

Each has a folder, whose machine.json tells the tests what was asked for. A file in faults/ makes
the cloud misbehave in the way that it is named for."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

FOLDER = Path(sys.argv[1])
LOGIN = "vendor-login-of-the-tests"
machines: dict[str, "Machine"] = {}
processes: dict[str, subprocess.Popen] = {}
starter = ThreadPoolExecutor(1)  # a sandbox dies with the thread that has started it


def is_faulty(name: str) -> bool:
    return (FOLDER / "faults" / name).exists()


class Machine:
    def __init__(self, files: Path | None = None, **asked):
        self.id = f"sb-{secrets.token_hex(11)}"
        self.asked, self.processes = asked, []
        self.folder = FOLDER / "machines" / self.id
        for name in ("tmp", "root"):
            (self.folder / name).mkdir(parents=True)
        if files:
            shutil.copytree(files, self.folder, symlinks=True, dirs_exist_ok=True)
        machines[self.id] = self
        self.become("running")

    def become(self, state: str) -> None:
        self.state = state
        for process in self.processes if state != "running" else ():
            process.kill()
            process.wait()
        (self.folder / "draft").write_text(json.dumps({**self.asked, "state": state}))
        (self.folder / "draft").replace(self.folder / "machine.json")

    def path(self, inside: str) -> Path:
        assert inside.startswith("/tmp/")
        return self.folder / inside[1:]

    def start(self, argv: list[str], name: str = "") -> str:
        assert self.state == "running"
        is_blocked = self.asked["is_blocked"] and not is_faulty("open network")
        system = [
            word
            for top in ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc")
            for word in ("--ro-bind-try", top, top)
        ]
        own = [word for top in ("tmp", "root") for word in ("--bind", self.folder / top, f"/{top}")]
        sandbox = ["bwrap", "--unshare-all", *([] if is_blocked else ["--share-net"])]
        sandbox += ["--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--dir", "/run"]
        name = name or f"p{len(processes)}"
        processes[name] = starter.submit(
            subprocess.Popen,
            [*sandbox, *system, *own, "--chdir", "/root", *argv],
            env={"HOME": "/root", "PATH": "/usr/bin:/bin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ).result()
        self.processes.append(processes[name])
        return name


def feed(name: str, data: bytes, ends: bool = False) -> None:
    stdin = processes[name].stdin
    with suppress(BrokenPipeError, ValueError):
        stdin.write(data)
        stdin.close() if ends else stdin.flush()


def read(name: str) -> bytes:
    """The next of its output. Under the fault "gap", a piece is lost."""
    data = os.read(processes[name].stdout.fileno(), 20000)
    if len(data) == 20000 and is_faulty("gap"):
        return read(name)
    return data
