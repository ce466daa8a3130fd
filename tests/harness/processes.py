"""Programs that a test talks to while they run, and what /proc says of a process."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from harness.waiting import PATIENCE, wait_for


def is_alive(pid: int) -> bool:
    try:
        return not status_of(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until_gone(*pids: int) -> None:
    wait_for(f"the end of processes {pids}", lambda: not any(map(is_alive, pids)))


def status_of(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def kib(pid: int, figure: str) -> int:
    return int(status_of(pid)[figure].split()[0])


def family_of(pid: int) -> list[int]:
    """A process and its descendants."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [pid, *(descendant for child in children for descendant in family_of(int(child)))]


def visible_text(pid: int, name: str) -> str:
    """What this user can read of /proc/PID/NAME: nothing, where the process forbids it."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (PermissionError, FileNotFoundError, ProcessLookupError):
        return ""


class Conversation:
    """A running program, with a descriptor to read from and one to write to."""

    def __init__(self, process: subprocess.Popen, reading: int, writing: int):
        self.process = process
        self.output = ""
        self._reading = reading
        self._writing = writing
        self._position = 0

    @property
    def transcript(self) -> str:
        return self.output

    def type(self, text: str) -> None:
        os.write(self._writing, text.encode())

    def expect(self, pattern: str) -> re.Match:
        """Waits for the pattern in the output that no earlier call has consumed."""
        while not (match := re.search(pattern, self.output[self._position :], re.DOTALL)):
            assert self._read(), f"the output ended without {pattern!r}:\n{self.transcript}"
        self._position += match.end()
        return match

    def wait(self) -> int:
        while self._read():
            pass
        return self.process.wait(PATIENCE)

    def close(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            with suppress(ProcessLookupError):  # it leads a group of its own
                os.killpg(self.process.pid, signal.SIGKILL)

    def _read(self) -> bool:
        ready, _, _ = select.select([self._reading], [], [], PATIENCE)
        assert ready, f"the program fell silent:\n{self.transcript}"
        try:
            data = os.read(self._reading, 65536)
        except OSError:  # how a terminal reports its end
            return False
        self.output += data.decode(errors="replace")
        return bool(data)


class Piped(Conversation):
    def __init__(self, command: list[str], **options):
        self._errors = tempfile.NamedTemporaryFile()  # noqa: SIM115 - read after the program ends
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
            **options,
        )
        super().__init__(process, process.stdout.fileno(), process.stdin.fileno())

    @property
    def errors(self) -> str:
        return Path(self._errors.name).read_text(errors="replace")

    @property
    def transcript(self) -> str:
        return self.output + self.errors

    def close(self) -> None:
        self.process.stdin.close()
        super().close()
        self.process.stdout.close()


class Terminal(Conversation):
    """A program on a real pseudo-terminal, which is its controlling one."""

    def __init__(self, command: list[str], **options):
        keyboard, screen = pty.openpty()
        self._keyboard = keyboard
        self.resize(24, 200)
        streams = {"stdin": screen, "stdout": screen, "stderr": screen}
        process = subprocess.Popen(["setsid", "--ctty", *command], **streams, **options)
        os.close(screen)
        super().__init__(process, keyboard, keyboard)

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._keyboard)[3] & termios.ECHO)

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def answer(self, prompt: str, text: str) -> None:
        self.expect(prompt)
        self.type(text + "\n")

    def submit_until(self, pattern: str) -> None:
        """Presses Enter once the screen is at rest. Sooner, an agent takes it for a pasted line."""
        for _ in range(10):
            if not select.select([self._keyboard], [], [], 0.5)[0]:
                break
            self._read()
        self.type("\r")
        self.expect(pattern)

    def close(self) -> None:
        super().close()
        os.close(self._keyboard)
