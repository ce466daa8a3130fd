"""Podman with storage and settings of the test's own, as root or as a user who is not."""

import os
import pwd
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.egress import BINARY, PROGRAMS, Egress

# In a mount namespace of its own, so that the machine's files stay as they are.
WITH_SUBORDINATE_IDS = (
    'mount --bind "$0" /etc/subuid && mount --bind "$0" /etc/subgid && exec setpriv "$@"'
)


class Podman:
    def __init__(self, egress: Egress, rootless: bool):
        self._egress = egress
        self._folder = Path(tempfile.mkdtemp(prefix="podman-"))  # its sockets need short paths
        self._as_user: list[str] = []
        self.uid = os.geteuid()
        self._write_settings()
        if rootless and self.uid == 0:
            self._become_nobody()

    def __call__(self, *arguments: str, **options) -> str:
        command = [*self._as_user, "podman", *arguments]
        environment = self._egress.environment
        return subprocess.check_output(
            command, env=environment, cwd="/", text=True, timeout=60, **options
        )

    def copy_image(self, image: str) -> None:
        with subprocess.Popen(["docker", "save", image], stdout=subprocess.PIPE) as archive:
            self("load", "--quiet", stdin=archive.stdout)

    def containers(self) -> list[str]:
        return self("ps", "--all", "--quiet").split()

    def hand_over(self, folder: Path) -> None:
        if self._as_user:
            for path in (folder, *folder.rglob("*")):
                os.chown(path, self.uid, pwd.getpwuid(self.uid).pw_gid)

    def close(self) -> None:
        try:
            self("rm", "--all", "--force", "--time=0")
            self("rmi", "--all", "--force")
        finally:
            for pause in self._folder.glob("run/**/pause.pid"):  # it holds the user namespace
                os.kill(int(pause.read_text()), signal.SIGKILL)
            shutil.rmtree(self._folder)

    def _write_settings(self) -> None:
        """Podman's default limits are more than a machine that is itself confined may grant."""
        folder = self._folder
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        (folder / "run").mkdir(0o700)
        (folder / "containers.conf").write_text(
            f'[containers]\ndefault_ulimits = ["nofile={files}:{files}", "nproc=4096:4096"]\n'
            f'[network]\nnetwork_config_dir = "{folder}/networks"\n'
            f'[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            f'tmp_dir = "{folder}/run/libpod/tmp"\n'
        )
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\nrunroot = "{folder}/run/storage"\n'
            f'graphroot = "{folder}/storage"\nrootless_storage_path = "{folder}/storage"\n'
        )
        self._egress.environment |= {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "XDG_RUNTIME_DIR": str(folder / "run"),
        }

    def _become_nobody(self) -> None:
        nobody, egress = pwd.getpwnam("nobody"), self._egress
        ranges = egress.home / "subordinate-ids"  # stopping the daemon needs it, after close()
        ranges.write_text("nobody:200000:65536\n")
        identity = [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
        self.uid = nobody.pw_uid
        self._as_user = ["unshare", "-m", "sh", "-c", WITH_SUBORDINATE_IDS, str(ranges), *identity]

        (egress.home / "bin").mkdir()
        for program in PROGRAMS:
            shutil.copy(program, egress.home / "bin")
        egress.program = [*self._as_user, str(egress.home / "bin" / BINARY.name)]
        self.hand_over(self._folder)
        self.hand_over(egress.home)
