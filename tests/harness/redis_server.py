"""A real Redis on loopback, which writes each change to its folder before it answers."""

import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.waiting import wait_for
from image import Image


class Redis:
    def __init__(self, folder: Path):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.options = ["--port", str(self.port)]
        self._folder = folder
        self._process: subprocess.Popen | None = None

    def start(self) -> None:
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--dir", self._folder]
        command = ["redis-server", "--bind", "127.0.0.1", "--save", "", *durable, *self.options]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for("Redis to listen", self._listens)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listens(self) -> bool:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def ledger_image() -> Image:
    image = Image("hermes-egress-test-redis")
    image.add_executable(Path(shutil.which("redis-server")), Path("/bin/redis-server"))
    return image
