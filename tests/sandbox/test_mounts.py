"""What of the host may be mounted. Every secret here is a stand-in under the test's own home."""

import ctypes
import os
import select
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.containers import docker
from harness.egress import ACME, DEFAULT_KEYS, PROGRAMS
from harness.keys import ACME_KEY, make_key
from harness.launcher import NAMED, become_ordinary_user, install_copy, refusal
from harness.waiting import PATIENCE

pytestmark = pytest.mark.launching

SECRETS = {
    ".hermes/egress/egress.yaml": "our state",
    ".hermes/.env": "Hermes' keys",
    ".hermes/auth.json": "Hermes' logins",
    ".claude/.credentials.json": "an agent's login",
    ".codex/auth.json": "an agent's login",
    ".ssh/id_ed25519": "SSH keys",
    ".aws/credentials": "AWS",
    ".kube/config": "Kubernetes",
    ".netrc": "passwords",
    ".config/gh/hosts.yml": "GitHub",
}
IN_A_HERMES_HOME = [
    "cache/bws_cache.json",
    "cache/bws_cache.enc.json",
    "cache/op_cache.json",
    "auth/google_oauth.json",
    "proxy/ca.key",
    "pairing/telegram-pending.json",
    "credentials/service.json",
    "egress/ca.key",
    "google_token.json",
    "google_oauth_pending.json",
    "webhook_subscriptions.json",
    ".op.env",
    "auth.json",
]
OF_OTHER_TOOLS = [
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".aider/oauth-keys.env",
    ".config/goose/secrets.yaml",
    ".cargo/credentials.toml",
]
IN_OPEN = 0x20  # of inotify
WORKSPACE = ["--workspace", "project"]


def write(file: Path, text: str = "") -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as stream:
        stream.write(text)
    return file


def read_only(source: Path) -> list[str]:
    return ["-v", f"{source}:/mnt:ro"]


@pytest.fixture
def project(home):
    subprocess.run(["git", "init", "--quiet", "--template=", home / "project"], check=True)
    return home / "project"


@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_is_refused_by_itself_its_parent_and_a_link(egress, launcher, home, name):
    secret = write(home / name)
    (home / "link").symlink_to(secret)
    (home / "folder-link").symlink_to(secret.parent)

    for source in (secret, home / "link"):
        said = refusal(launcher, read_only(source))
        assert SECRETS[name] in said
        assert f"--unsafe-mount {secret}" in said
    for source in (secret.parent, home / "folder-link"):
        assert "it would expose" in refusal(launcher, read_only(source))
    assert launcher.leftovers() == []


def assert_refused_by_name(launcher, home, secret: Path, **options):
    """Alone, and with its folder unless that is refused for another file."""
    for source in {secret, secret.parent} - {home}:
        said = refusal(launcher, read_only(source), **options)
        assert f"would expose {secret} (" in said or f"would expose {secret.parent} (" in said
    secret.unlink()


@pytest.mark.parametrize("hermes_home", [".hermes", ".hermes/profiles/work"])
def test_the_files_with_keys_of_every_hermes_profile_are_refused(launcher, home, hermes_home):
    for name in IN_A_HERMES_HOME:
        assert_refused_by_name(launcher, home / hermes_home, write(home / hermes_home / name))


def test_the_profiles_of_a_hermes_that_lives_elsewhere_are_refused_too(egress, launcher, home):
    env = {"HERMES_HOME": f"{home}/srv/profiles/work", "HERMES_EGRESS_HOME": str(egress.state)}
    env["HERMES_MANAGED_DIR"] = str(home / "managed")

    for name in ("srv/cache/op_cache.json", "srv/profiles/play/proxy/ca.key", "managed/.env"):
        assert_refused_by_name(launcher, home, write(home / name), env=env)


def test_the_logins_of_other_tools_are_refused_and_their_caches_are_not(launcher, home):
    for name in OF_OTHER_TOOLS:
        assert_refused_by_name(launcher, home, write(home / name))
    for variable, value, name in [
        ("HF_HOME", "models", "models/token"),
        ("HF_TOKEN_PATH", "vault/hf", "vault/hf"),
        ("HF_TOKEN_PATH", "vault/hf", "vault/stored_tokens"),
        ("XDG_CACHE_HOME", "caches", "caches/huggingface/token"),
    ]:
        assert_refused_by_name(launcher, home, write(home / name), env={variable: home / value})
    assert_refused_by_name(launcher, home, write(home / ".npmrc", "//npm.test/:_authToken=x\n"))

    write(home / ".npmrc", "//npm.test/:_authToken=${NPM_TOKEN}\n")
    write(home / ".hermes/cache/bws_cache.json")
    write(home / ".hermes/cache/documents/note", "kept")
    sources = [".npmrc", ".cache/huggingface", ".hermes/cache/documents"]
    flags = [f"-v{home / source}:/mnt/{Path(source).name}:ro" for source in sources]
    assert launcher.run("cat /mnt/documents/note", flags).stdout == "kept"


def test_a_protected_key_is_found_by_its_value_in_a_file_of_any_name(launcher, project):
    for number in range(1500):  # more than are searched, and deeper than the files below
        write(project / f"vendor/lib/{number}.lock", f"sum {make_key(str(number))}\n")
    files = {
        "settings.json": f'{{"key":"{ACME_KEY}"}}'.encode(),
        "tool/remote": f"url = https://me:{ACME_KEY}@git.acme.test/\n".encode(),
        "state.db": b"\0\x01\xff" + ACME_KEY.encode() + b"\0",
        "notes.txt": ACME_KEY.encode("utf-16"),
    }
    for name, content in files.items():
        write(project / name).write_bytes(content)
        assert f"{project / name} (it holds a protected key)" in refusal(launcher, WORKSPACE)
        (project / name).unlink()

    write(project / "accepted", ACME_KEY)
    launcher.run("true", [*WORKSPACE, "--unsafe-mount", project / "accepted"])


def test_a_placeholder_that_stands_for_a_key_is_not_sought_in_prose(egress, launcher, project):
    egress.write_keys(**DEFAULT_KEYS | {"ACME_KEY": "no-key-required"})
    write(project / "README", "Set ACME_KEY=no-key-required for a local server.\n")

    assert "local server" in launcher.run("cat README", WORKSPACE).stdout


@contextmanager
def watching_opens(*files: Path):
    """Yields a function that tells whether any of them has been opened."""
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_CLOEXEC)
    try:
        for file in files:
            assert libc.inotify_add_watch(events, bytes(file), IN_OPEN) >= 0
        yield lambda patience=0: bool(select.select([events], [], [], patience)[0])
    finally:
        os.close(events)


def test_the_search_opens_no_named_pipe(launcher, home, project):
    pipes = [project / ".env", project / "queue", home / ".npmrc", home / ".pypirc"]
    for pipe in pipes:
        os.mkfifo(pipe)
    (project / ".env.local").symlink_to("queue")

    with watching_opens(*pipes) as was_opened:
        launcher.run("true", [*WORKSPACE, *read_only(project / "queue")])
        assert "package registry" in refusal(launcher, read_only(home / ".npmrc"))
        assert not was_opened()


def test_a_file_that_becomes_a_pipe_during_the_search_is_not_opened(launcher, home, project):
    for number in range(900):  # they are read between the listing of the file below and its turn
        write(project / f"{number}.txt", "text\n" * 1000)
    os.mkfifo(pipe := home / "pipe")
    changing = write(project / "sub/changing", "text")

    with watching_opens(pipe) as was_opened, ThreadPoolExecutor(1) as pool:
        with watching_opens(*project.glob("*.txt")) as is_reading:
            running = pool.submit(launcher.run, "true", WORKSPACE)
            assert is_reading(PATIENCE)
        pipe.replace(changing)
        running.result()
        assert not was_opened()


def test_a_login_file_that_is_a_link_to_a_device_holds_no_secret(launcher, home):
    (home / ".npmrc").symlink_to(os.devnull)

    assert launcher.run("cat /mnt", read_only(Path(os.devnull))).stdout == ""


def test_a_key_source_is_refused_however_the_mount_is_asked_for(egress, launcher, home, project):
    source = write(project / "keys/acme", ACME_KEY)
    credentials = {"ACME_KEY": ACME | {"source": {"file": str(source)}}}
    ways = [
        {"docker_volumes": [f"{project}:/mnt"]},
        {"docker_extra_args": [f"-v{project}:/mnt"]},
        {"docker_extra_args": ["--mount", f"type=bind,src={project},dst=/mnt"]},
    ]
    for settings in ways:
        egress.configure(credentials=credentials, sandbox=settings)
        assert "a key's source" in refusal(launcher)

    egress.configure(credentials=credentials)
    assert "a key's source" in refusal(launcher, WORKSPACE)
    assert not (project / ".git/hooks").exists()


def test_the_engines_socket_is_refused(launcher, home):
    (home / "run").mkdir()
    with socket.socket(socket.AF_UNIX) as stand_in:
        stand_in.bind(str(home / "run/docker.sock"))
        for source in (home / "run/docker.sock", home / "run"):
            said = refusal(launcher, read_only(source), env={"XDG_RUNTIME_DIR": str(home / "run")})
            assert "the container engine" in said


def test_a_secret_that_is_kept_elsewhere_or_hard_linked_is_refused(egress, launcher, home, project):
    (home / ".netrc").symlink_to(write(home / "dotfiles/netrc"))
    assert "passwords" in refusal(launcher, read_only(home / "dotfiles"))

    (project / "copy").hardlink_to(egress.dotenv)
    assert "hard link" in refusal(launcher, WORKSPACE)


def test_a_dotenv_that_holds_a_protected_key_or_cannot_be_searched_is_refused(launcher, project):
    dotenv = write(project / "deep/er/.env.local", f"ANY_NAME='{ACME_KEY}'\n")
    assert f"{dotenv} (it holds a protected key)" in refusal(launcher, WORKSPACE)

    dotenv.rename(project / "settings")
    dotenv.symlink_to("../../settings")
    assert f"{dotenv} (it holds a protected key)" in refusal(launcher, WORKSPACE)
    assert "protected key" in refusal(launcher, read_only(project / "settings"))

    write(project / "settings", "#\n" * 2**20)
    assert "cannot be searched" in refusal(launcher, WORKSPACE)
    assert launcher.leftovers() == []

    (project / "settings").write_text("COLOUR=green\n")
    assert launcher.run("cat deep/er/.env.local", WORKSPACE).stdout == "COLOUR=green\n"


def test_a_volume_that_shows_a_folder_is_judged_as_that_folder(launcher, project):
    write(project / ".env", f"KEY={ACME_KEY}\n")
    options = ["--opt=type=none", "--opt=o=bind", f"--opt=device={project}"]
    volume = docker("volume", "create", *options).strip()
    try:
        assert "protected key" in refusal(launcher, ["-v", f"{volume}:/mnt"])
    finally:
        docker("volume", "rm", volume)


def test_unsafe_mount_lifts_the_refusal_of_that_path_alone(launcher, home):
    write(home / ".kube/config", "stand-in")
    write(home / ".aws/credentials")
    flags = [*read_only(home / ".kube"), "--unsafe-mount", ".kube"]

    assert launcher.run("cat /mnt/config", flags).stdout == "stand-in"
    assert "AWS" in refusal(launcher, [*flags, "-v", "./.aws:/aws"])


def test_what_the_host_trusts_is_never_writable(egress, launcher, home):
    tools = install_copy(egress).parent
    roots = write(tools / "certs/own/roots.pem", egress.ca_file.read_text())
    egress.configure(upstream={"ca_file": str(roots)})

    assert "our own program" in refusal(launcher, ["-v", f"{tools}/bin:/mnt"])
    assert "ca_file" in refusal(launcher, ["-v", f"{tools}/certs:/mnt"])
    assert "ca_file" in refusal(launcher, ["-v", f"{roots}:/mnt", "--unsafe-mount", roots])

    flags = ["-v", f"{tools}:/mnt", "--unsafe-mount", tools]
    shell = launcher.shell(flags)
    shell("echo > /mnt/certs/own/other")
    for path in ("certs/own/roots.pem", *(f"bin/{program.name}" for program in PROGRAMS)):
        assert shell(f"grep ' /mnt/{path} ' /proc/mounts").split()[3].startswith("ro,")
    for path in ("certs/own/roots.pem", "certs/own", "certs", "bin"):
        assert "busy" in shell.attempt(f"mv /mnt/{path} /mnt/{path}.aside").output

    (tools / "link.pem").symlink_to(roots)
    egress.configure(upstream={"ca_file": str(tools / "link.pem")})
    assert "ca_file" in refusal(launcher, flags)


def test_no_place_where_bws_is_looked_for_is_writable(egress, launcher, home):
    vaulted = {"ACME_KEY": ACME | {"source": "bitwarden", "optional": True}}
    egress.configure(credentials=vaulted)

    for folder in (home / ".hermes/bin", home / ".hermes/tools"):
        folder.mkdir()
        assert "Bitwarden's client" in refusal(launcher, ["-v", f"{folder}:/mnt"])


def test_a_malformed_mount_is_refused(launcher, project):
    specs = {
        "./project": "SOURCE:TARGET",
        "./project:relative": "absolute",
        "./missing:/mnt": "No such file",
        "./project:/mnt:rshared": "not accepted",
        "./project:/": "another target",
        "./project://.hermes-egress": "another target",
    }
    for spec, reason in specs.items():
        assert reason in refusal(launcher, ["-v", spec])
    assert "no folder" in refusal(launcher, ["--workspace", "missing"])


def test_in_a_workspace_new_files_are_the_users_and_git_cannot_be_armed(egress, launcher, project):
    user = become_ordinary_user(egress)
    shell = launcher.shell(WORKSPACE)

    shell("echo > new && echo > .git/index && echo > $HOME/note")

    assert (project / "new").stat().st_uid == user
    for path in (".git/config", ".git/hooks/pre-commit"):
        assert "Read-only" in shell.attempt(f"true >> {path}").output
    for path in (".git", ".git/config", ".git/hooks"):
        assert "busy" in shell.attempt(f"mv {path} {path}.aside").output


def test_hooks_that_are_a_link_are_refused(launcher, project):
    (project / "scripts").mkdir()
    (project / ".git/hooks").symlink_to(project / "scripts")

    assert "symbolic link" in refusal(launcher, WORKSPACE)


def test_a_named_sandbox_notices_that_the_host_has_detached_a_guard(egress, launcher, project):
    config = project / ".git/config"
    shell = launcher.shell(NAMED + WORKSPACE)

    Path(shutil.copy(config, project / "edited")).replace(config)

    assert "no longer read-only" in refusal(launcher, NAMED)  # a restart would end that shell
    assert shell.leave() == 0
    done = launcher.run("echo >> .git/config", NAMED, code=2)
    assert "is restarted to protect it again" in done.stderr
    assert "Read-only" in done.stderr
    assert "restarted" not in launcher.run("true", NAMED).stderr
