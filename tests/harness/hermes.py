"""The wrapper, called directly or by the Docker environment class of the real hermes-agent."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness.containers import Result, docker
from harness.egress import BINARY, REPOSITORY, Egress
from harness.processes import Piped
from harness.upstream import API
from image import Image, curl_image

WRAPPER = BINARY.with_name("hermes-egress-docker")
VENV = REPOSITORY / "build/hermes-venv"
DRIVER = Path(__file__).with_name("hermes_driver.py")

CALL = (
    "curl -sS -o /dev/null -w '%{http_code}' "
    f'-H "Authorization: Bearer $ACME_KEY" https://{API}/'
)


def bash_image() -> Image:
    """What Hermes' own scripts need."""
    image = curl_image("hermes-egress-test-bash")
    image.add_programs("bash", "awk", "cat", "env", "grep", "ls", "mv", "rm", "sleep")
    return image


def command_script(command: str, passed=(), lacking=(), snapshot="/tmp/hermes-snap-0a1b.sh") -> str:
    """A script of the shape that Hermes runs a command in. With neither `passed` nor `lacking` it
    starts as that of 0.19.0 does. A later gateway for several profiles renews those names."""
    names = [*passed, *lacking]
    lines = [f"unset {' '.join(lacking)} 2>/dev/null || true"] if lacking else []
    for name in names:
        lines += [f"_{name}_PRESENT=${{{name}+x}}", f"_{name}_VALUE=${{{name}-}}"]
    if snapshot:
        lines.append(f"source {snapshot} >/dev/null 2>&1 || true")
    for name in names:
        restore = f'export {name}="$_{name}_VALUE"'
        lines.append(f'if [ "$_{name}_PRESENT" = x ]; then {restore}; else unset {name}; fi')
    lines += ["builtin cd -- / || exit 126", "eval '{}'".format(command.replace("'", r"'\''"))]
    if snapshot:
        lines.append(f"export -p > {snapshot}")
    return "\n".join(lines)


@contextmanager
def running_as(egress: Egress, *program: Path):
    usual, egress.program = egress.program, [*map(str, program)]
    try:
        yield
    finally:
        egress.program = usual


class Wrapper:
    def __init__(self, egress: Egress, image: str):
        self.image = image
        self._egress = egress

    def __call__(self, *arguments, **options) -> subprocess.CompletedProcess:
        with running_as(self._egress, WRAPPER):
            return self._egress(*arguments, **options)

    def refusal(self, *arguments, **options) -> str:
        done = self(*arguments, code=125, **options)
        assert done.stdout == ""
        return done.stderr

    def detach(self, *flags: str, **options) -> str:
        done = self("run", "-d", "--init", *flags, self.image, "sleep", "infinity", **options)
        assert done.stderr == ""
        return done.stdout.strip()

    def listed(self) -> list[dict]:
        return json.loads(self._egress("sandbox", "ls", "--json").stdout)

    def linked(self) -> list[bool]:
        return [sandbox["linked"] for sandbox in self._egress.status()["sandboxes"]]

    def bypass(self, *flags: str) -> str:
        """A container made without it. The mount is how the test's end finds it."""
        mark = self._egress.home / "mark"
        mark.mkdir(exist_ok=True)
        options = ["-d", "--init", "--network=none", "--pull=never", "-v", f"{mark}:/mark:ro"]
        options += ["--label", "hermes-egress.sandbox=none", *flags]
        return docker("run", *options, self.image, "sleep", "infinity").strip()


class Hermes(Piped):
    """One Hermes process. It never gets a disk limit, whose probe would pull an image."""

    container: str

    @classmethod
    def start(cls, egress: Egress, image: str, **settings) -> "Hermes":
        settings = {"image": image, "task_id": egress.home.name} | settings
        with running_as(egress, VENV / "bin/python", Path("-I"), DRIVER):
            hermes = egress.spawn(json.dumps(settings), kind=cls)
        hermes.container = hermes.expect(r"ready (\w+)\n").group(1)
        return hermes

    def attempt(self, command: str, **options) -> Result:
        self.type(json.dumps({"command": command} | options) + "\n")
        result = json.loads(self.expect(r"result (.*?)\n").group(1))
        return Result(result["returncode"], result["output"].strip())

    def __call__(self, command: str, **options) -> str:
        code, output = self.attempt(command, **options)
        assert code == 0, output
        return output
