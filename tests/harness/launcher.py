"""What the tests of the launcher share: an image, an ordinary user, and named sandboxes."""

import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.containers import Sandboxes, shell_image
from harness.egress import BINARY, PROGRAMS, Egress
from harness.upstream import API
from harness.waiting import PATIENCE
from image import Image

CALL = f'curl -sS --fail -o /dev/null https://{API}/ -H "Authorization: Bearer $ACME_KEY"'
NAMED = ["--name", "dev"]

# Sends back what it gets on port 8000, and then "end". Perl's built-ins need no module.
ECHO_SERVER = """perl -e '
    socket(S, 2, 1, 0); bind(S, pack("Sn C4 x8", 2, 8000, 127, 0, 0, 1)) or die; listen(S, 128);
    exit if fork; close STDOUT; close STDERR; $SIG{CHLD} = "IGNORE";
    while (1) {
        accept(C, S) or next;
        if (!fork) { syswrite(C, $data) while sysread(C, $data, 65536); syswrite(C, "end"); exit }
        close C;
    }'"""


def tools_image() -> Image:
    image = shell_image()
    image.add_programs("id", "mkdir", "mv", "perl", "rm")
    return image


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def connect(port: int, host: str = "127.0.0.1") -> socket.socket:
    return socket.create_connection((host, port), PATIENCE)


def echoes(port: int, data: bytes = b"hello") -> bool:
    def send():
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)

    with connect(port) as connection, ThreadPoolExecutor(1) as sender:
        sending = sender.submit(send)
        received = connection.makefile("rb").read()
        sending.result()
    return received == data + b"end"


def port_of(server) -> str:
    return server.address.rpartition(":")[2]


def listed(egress: Egress) -> dict[str, dict]:
    return {entry["name"]: entry for entry in json.loads(egress("sandbox", "ls", "--json").stdout)}


def refusal(sandboxes: Sandboxes, flags=(), **options) -> str:
    """What `run` says as it refuses, having run nothing."""
    done = sandboxes.run("echo ran", flags, code=125, **options)
    assert done.stdout == ""
    return done.stderr


def install_copy(egress: Egress) -> Path:
    """Runs the program from a folder under the test's own home, and returns that."""
    folder = egress.home / "tools" / "bin"
    folder.mkdir(parents=True)
    for program in PROGRAMS:
        shutil.copy(program, folder)
    egress.program = [str(folder / BINARY.name)]
    return folder


def become_ordinary_user(egress: Egress) -> int:
    """Where the tests run as root, gives the home to a member of the engine's group."""
    if os.geteuid() != 0:
        return os.geteuid()
    user = 4242
    group = Path(egress.environment["DOCKER_HOST"].removeprefix("unix://")).stat().st_gid
    install_copy(egress)
    subprocess.run(["chown", "-R", f"{user}:{user}", egress.home], check=True)
    egress.program[:0] = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={group}"]
    return user
