"""A user's project, in which the program's commands start."""

import os
import subprocess
from pathlib import Path

from harness.egress import Egress

NAME, EMAIL = "Test User", "user@acme.test"


class Project:
    def __init__(self, egress: Egress, name: str = "project"):
        self._egress = egress
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(egress.home)}
        self.path = egress.home / name
        self.path.mkdir()
        (egress.home / ".gitconfig").write_text(
            f"[user]\nname = {NAME}\nemail = {EMAIL}\nsigningkey = not-for-sandboxes\n"
            "[init]\ndefaultBranch = main\n[safe]\ndirectory = *\n"
            '[protocol "file"]\nallow = always\n'
        )
        egress.folder = self.path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def write(self, files: dict[str, str | bytes]) -> None:
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def git(self, *arguments) -> str:
        command = ["git", *map(str, arguments)]
        output = subprocess.check_output(command, cwd=self.path, env=self.environment, text=True)
        return output.rstrip()

    def commit(self, files: dict[str, str | bytes], message: str = "Begin") -> None:
        if not (self / ".git").exists():
            self.git("init", "--quiet")
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)

    @property
    def copies(self) -> list[Path]:
        """The folders that sandboxes were given."""
        return sorted(self._egress.state.glob("copies/*/work"))

    def contents(self, folder: Path | None = None) -> dict[bytes, tuple]:
        """What git would track of each file, here or in another folder."""
        top, found = bytes(folder or self.path), {}
        for parent, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name != b".git"]
            for name in folders + files:
                path = Path(os.fsdecode(parent + b"/" + name))
                if path.is_symlink():
                    found[bytes(path)[len(top) :]] = ("link", path.readlink())
                elif path.is_file() and name != b".git":
                    found[bytes(path)[len(top) :]] = (
                        path.stat().st_mode & 0o100,
                        path.read_bytes(),
                    )
        return found
