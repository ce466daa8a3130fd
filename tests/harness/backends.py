"""The backends beyond plain Docker, each with what it needs, behind one interface."""

import getpass
import io
import os
import shlex
import shutil
import socket
import stat
import subprocess
import tarfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from harness.containers import Backend, docker
from harness.egress import Egress
from harness.launcher import install_copy, tools_image
from harness.network import namespaces_work
from harness.peers import Port, make_ssh_key
from harness.tools import find_tool
from harness.waiting import PATIENCE

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def need(program: str) -> str:
    if not namespaces_work():
        pytest.skip("this user may not make user, mount and network namespaces")
    return shutil.which(program, path=SYSTEM_PATH) or pytest.skip(f"{program} is not installed")


def put_on_path(egress: Egress, name: str, script: str) -> Path:
    program = egress.home / "path" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    egress.environment["PATH"] = f"{program.parent}:{egress.environment['PATH']}"
    return program


def hide_engines(egress: Egress) -> None:
    """Leaves bubblewrap as the only program on the PATH."""
    folder = egress.home / "bare"
    folder.mkdir()
    (folder / "bwrap").symlink_to(need("bwrap"))
    egress.environment["PATH"] = str(folder)


def is_public(path: str) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in Path(path).resolve().parents)


def become_nobody(egress: Egress) -> int:
    """Where the tests run as root, gives the home to a user without any privilege."""
    if os.geteuid() != 0:
        return os.geteuid()
    install_copy(egress)
    subprocess.run(["chown", "-R", "65534:65534", egress.home], check=True)
    egress.program[:0] = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    return 65534


class Bwrap(Backend):
    def __init__(self, egress: Egress):
        need("bwrap")
        super().__init__(egress, "--backend", "bwrap")


class Apptainer(Backend):
    def __init__(self, egress: Egress, image: Path):
        program = egress.home / "apptainer" / "apptainer"
        program.parent.mkdir()
        program.symlink_to(find_tool("apptainer"))
        egress.environment["PATH"] += f":{program.parent}"
        super().__init__(egress, "--backend", "apptainer", "--image", image)


def work_image():
    """With what a day's work needs."""
    image = tools_image()
    image.add_programs("chmod", "cp", "date", "dd", "git", "head", "ln", "od", "whoami")
    return image


def unpack_image(folder: Path) -> Path:
    """Apptainer takes a folder for an image, which saves building a file."""
    archive = io.BytesIO()
    work_image().write_archive(archive)
    archive.seek(0)
    with tarfile.open(fileobj=archive) as files:
        files.extraction_filter = lambda member, _: member
        files.extractall(folder)
    for name in ("dev", "proc", "sys", "var/tmp"):
        (folder / name).mkdir(parents=True)
    return folder


class FarSide(Backend):
    """A far side that is this machine, with a home and a temporary folder of its own."""

    def __init__(self, egress: Egress, *flags):
        super().__init__(egress, *flags)
        self.home = egress.home / "far"
        (self.home / "tmp").mkdir(parents=True)
        self.variables = [f"HOME={self.home}", f"TMPDIR={self.home}/tmp"]

    def leftovers(self) -> list:
        return super().leftovers() + list(self.home.glob("tmp/*"))


class Nearby(FarSide):
    """`exec` through env: the stream link with nothing in between."""

    def __init__(self, egress: Egress, *through: str):
        need("env")
        super().__init__(egress)
        self.flags = ["--backend", "exec", "--via", shlex.join(["env", *self.variables, *through])]


class Ssh(FarSide):
    """Each connection gets an sshd in a network namespace of its own, as inetd would start it."""

    def __init__(self, egress: Egress):
        super().__init__(egress, "--backend", "ssh", "--ssh-host", "far.test")
        key = make_ssh_key(egress.home / "client_key")
        host_key = make_ssh_key(egress.home / "host_key")
        self.log = egress.home / "sshd.log"
        self.servers: list[subprocess.Popen] = []
        self._port = Port()
        self._command = self._server_command(key, host_key)
        self._write_client_settings(key, host_key)
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        self._port.close()
        for server in self.servers:
            server.terminate()
            server.wait(PATIENCE)

    def _server_command(self, key: Path, host_key: Path) -> list[str]:
        settings = {
            "HostKey": host_key,
            "AuthorizedKeysFile": key.with_suffix(".pub"),
            "AuthenticationMethods": "publickey",
            "KexAlgorithms": "curve25519-sha256",
            "StrictModes": "no",
            "DisableForwarding": "yes",
            "PermitUserRC": "no",
            "AcceptEnv": "*_KEY",
            "SetEnv": " ".join(self.variables),
        }
        if os.geteuid() == 0:  # root's sshd confines itself there
            Path("/run/sshd").mkdir(exist_ok=True)
        unshare = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]
        options = [f"-o{name}={value}" for name, value in settings.items()]
        return [*unshare, need("sshd"), "-i", "-E", str(self.log), "-f", "/dev/null", *options]

    def _write_client_settings(self, key: Path, host_key: Path) -> None:
        """ssh finds its config by the password file, so a script has to name ours."""
        home = self._egress.home
        (home / "known_hosts").write_text("far " + host_key.with_suffix(".pub").read_text())
        (home / "ssh_config").write_text(
            f"Host far.test\nHostName 127.0.0.1\nPort {self._port.listener.getsockname()[1]}\n"
            f"User {getpass.getuser()}\nIdentityFile {key}\nIdentitiesOnly yes\nHostKeyAlias far\n"
            f"UserKnownHostsFile {home}/known_hosts\nSendEnv *_KEY\nRequestTTY force\n"
        )
        put_on_path(self._egress, "ssh", f'exec {need("ssh")} -F {home}/ssh_config "$@"')

    def _serve(self) -> None:
        self._port.listener.settimeout(None)
        with suppress(OSError):
            while True:
                with self._port.listener.accept()[0] as peer:
                    self.servers.append(subprocess.Popen(self._command, stdin=peer, stdout=peer))


def far_image():
    """With what the helper is copied by."""
    image = tools_image()
    image.add_programs("chmod", "head", "uname", "wc")
    return image


def remote_image():
    image = work_image()
    image.add_programs("uname", "wc")
    return image


class DockerExec(Backend):
    """A container that something else has started, without a network."""

    def __init__(self, egress: Egress, image: str):
        options = ["--detach", "--init", "--rm", "--network=none", "--pull=never"]
        self._container = docker("run", *options, image, "sleep", "300").strip()
        super().__init__(egress, "--backend", "exec", "--via", f"docker exec -i {self._container}")

    def leftovers(self) -> list:
        return super().leftovers() + docker("exec", self._container, "ls", "/tmp").split()

    def close(self) -> None:
        docker("kill", self._container)


class DockerStream(Backend):
    def __init__(self, egress: Egress, sandboxes):
        super().__init__(egress, "--link", "stream", "--image", sandboxes.image)
        self.leftovers = sandboxes.leftovers


class EngineRelay(Port):
    """The engine's socket on a port of loopback, which makes it a remote engine."""

    def __init__(self, engine: str):
        super().__init__()
        self.url = f"tcp://{self.address}"
        self._path = engine.removeprefix("unix://")
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        self.listener.settimeout(None)
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self._join, args=[client], daemon=True).start()

    def _join(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self._path)
            threading.Thread(target=self._copy, args=[client, engine], daemon=True).start()
            self._copy(engine, client)

    @staticmethod
    def _copy(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)


def on(*names):
    """Runs a test with the `backend` fixture on each of these."""
    cases = [
        pytest.param(name, marks=[] if name in {"bwrap", "ssh"} else pytest.mark.heavy)
        for name in names
    ]
    return pytest.mark.parametrize("backend", cases, indirect=True)


class Container(Backend):
    """Docker, or Podman where the config says so."""

    def __init__(self, egress: Egress, image: str):
        super().__init__(egress, "--image", image)
