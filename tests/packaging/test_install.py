"""`make install`, and what it carries: man pages, completions and the systemd unit."""

import configparser
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.installing import make
from harness.manual import commands, flags_of
from harness.processes import Terminal
from harness.waiting import PATIENCE, wait_for

UNIT = "share/systemd/user/hermes-egress.service"


def need(program: str) -> None:
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if not path.is_dir()]


def test_destdir_stages_everything_and_uninstall_takes_only_that_away(tmp_path):
    stage = tmp_path / "a stage"
    neighbour = stage / "opt/acme/share/man/man1/other.1"
    neighbour.parent.mkdir(parents=True)
    neighbour.touch()
    places = ("PREFIX=/opt/acme", f"DESTDIR={stage}")

    make("install", *places)

    assert list(stage.glob("*/*")) == [stage / "opt/acme"]
    assert (stage / "opt/acme/bin/hermes-egress-docker").readlink() == Path("hermes-egress")
    assert 'ExecStart="/opt/acme/bin/hermes-egress"' in (stage / "opt/acme" / UNIT).read_text()

    make("uninstall", *places)

    assert files_in(stage) == [neighbour]
    assert list(stage.rglob("*egress*")) == []


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path):
    said = make("install", "PREFIX=~/.local", home=str(tmp_path))

    assert (tmp_path / ".local/bin/hermes-egress").is_file()
    assert f"Add {tmp_path}/.local/bin to your PATH" in said


# Man pages


def man(prefix: Path, page: str) -> str:
    need("man")
    environment = {"PATH": f"{prefix}/bin:{os.defpath}", "MANWIDTH": "80", "LANG": "C.UTF-8"}
    command = ["man", "--warnings=w", page]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert not re.search(r"`|\]\(|\|---|@COMMANDS@", done.stdout), "Markdown is left"
    return done.stdout


def test_the_commands_man_page_has_every_command_and_flag(prefix):
    page = man(prefix, "hermes-egress")

    for command in commands():
        section = re.search(rf"^   {command}\b.*?Example:", page, re.MULTILINE | re.DOTALL)[0]
        assert [flag for flag in flags_of(command) if flag not in section] == []
    assert re.search(r"EXIT STATUS.*\b125 ", page, re.DOTALL)


def test_the_configs_man_page_gives_keys_with_their_defaults(prefix):
    assert re.search(r"silence_timeout\n.*Default: 15m", man(prefix, "egress.yaml"))


# Completions

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"

# Each shell finds the installed file by itself. Its `hermes-egress` shows what it was given.
SHELLS = {
    "bash": ["--noprofile", "--rcfile", "rc"],
    "zsh": ["--no-globalrcs"],
    "fish": ["--init-command", "source rc"],
}
REPORTER = "function hermes-egress { printf '<%s>\\n' \"$*\"; }; PS1='ready> '"
STARTUP = {
    "bash": f"source {BASH_COMPLETION}; {REPORTER}",
    "zsh": "fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload compinit; compinit -uD; "
    + REPORTER,
    "fish": "function hermes-egress; printf '<%s>\\n' \"$argv\"; end\n"
    "function fish_prompt; printf 'ready> '; end",
}

COMPLETED = [
    ("rot", "rotate-ca"),
    ("help doc", "help doctor"),
    ("setup --rot", "setup --rotate-tokens"),
    ("token rev", "token revoke"),
    ("token --json mi", "token --json mint"),
    ("sandbox stop pu", "sandbox stop pu"),
    ("env --format js", "env --format json"),
    ("env --format=do", "env --format=docker"),
    ("run --backend bw", "run --backend bwrap"),
    ("run -w proj", "run -w project"),
    ("run --image a:3 --eph", "run --image a:3 --ephemeral"),
    ("run -- cat proj", "run -- cat project"),
    ("stop --eph", "stop --eph"),
]


@pytest.mark.heavy
@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(prefix, tmp_path, shell):
    need(shell)
    (tmp_path / "project").mkdir()
    # Without this folder, fish would go through all man pages in the background.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    (tmp_path / (".zshrc" if shell == "zsh" else "rc")).write_text(STARTUP[shell] + "\n")
    environment = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "XDG_DATA_DIRS": str(prefix / "share"),
        "TERM": "dumb",
        "LANG": "C.UTF-8",
    }

    with closing(Terminal([shell, *SHELLS[shell]], env=environment, cwd=tmp_path)) as terminal:
        try:
            for typed, completed in COMPLETED:
                terminal.expect("ready> ")
                terminal.type(f"hermes-egress {typed}\t\n")
                assert terminal.expect(r"<([^<>]*?)/?>\r\n")[1] == completed
        finally:
            terminal.process.send_signal(signal.SIGHUP)  # an interactive shell ignores SIGTERM


# The service


def test_systemd_accepts_the_unit(prefix, tmp_path):
    need("systemd-analyze")
    environment = {"PATH": f"{prefix}/bin:{os.defpath}", "XDG_RUNTIME_DIR": str(tmp_path)}
    environment |= {"HOME": str(tmp_path), "XDG_DATA_DIRS": str(prefix / "share")}
    command = ["systemd-analyze", "--user", "verify", "hermes-egress.service"]

    done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.fixture
def service(prefix) -> dict[str, list[str]]:
    """The unit's settings, as words."""
    unit = configparser.ConfigParser()
    unit.read(prefix / UNIT)
    return {key: shlex.split(value) for key, value in unit["Service"].items()}


@pytest.fixture(params=["path", "abstract"])
def manager(request, egress):
    """The socket on which systemd would listen."""
    name = f"{egress.home}/notify"
    is_abstract = request.param == "abstract"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("\0" + name if is_abstract else name)
        listener.settimeout(PATIENCE)
        egress.environment["NOTIFY_SOCKET"] = "@" + name if is_abstract else name
        yield listener


def test_the_service_says_when_it_serves_and_then_reloads_and_stops(configured, service, manager):
    configured.program, start = service["execstart"][:1], service["execstart"][1:]
    daemon = configured.spawn(*start)

    assert manager.recv(100) == b"READY=1"
    assert configured.status()["pid"] == daemon.process.pid
    proxy = configured.proxy()
    assert proxy.get("https://docs.acme.test/").status == 200

    configured.configure(allow=[])
    configured(*service["execreload"][1:])
    assert proxy.get("https://docs.acme.test/").status == 403

    configured.configure()
    daemon.process.send_signal(signal.SIGHUP)
    wait_for("the reload", lambda: proxy.get("https://docs.acme.test/").status == 200)

    daemon.process.terminate()
    assert daemon.wait() == 0


def test_with_a_bad_config_the_service_is_neither_ready_nor_restarted(egress, service, manager):
    egress.write_config("lisen: []\n")

    egress(*service["execstart"][1:], code=int(service["restartpreventexitstatus"][0]))

    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.recv(100)
