"""hermes-egress-docker, called as Hermes calls it, and as it does not."""

import json
import shutil

import pytest

from harness.containers import docker
from harness.hermes import CALL, Wrapper
from harness.keys import ACME_KEY, MARK, OPENROUTER_KEY, OTHER_KEY

pytestmark = pytest.mark.launching

REUSE = ["ps", "-a", "--no-trunc", "--filter", "label=hermes-agent=1", "--format", "{{.ID}}"]


@pytest.fixture
def wrapper(configured, sandboxes):
    return Wrapper(configured, sandboxes.image)


@pytest.fixture
def engine_calls(egress, wrapper):
    """An engine that only notes its calls, so that a refusal that fails starts nothing."""
    engine, log = egress.home / "engine", egress.home / "engine.log"
    engine.write_text(f'#!/bin/sh\necho "$*" >> {log}\nexit 1\n')
    engine.chmod(0o755)
    log.touch()
    egress.configure(sandbox={"engine": str(engine)})
    return lambda: log.read_text().splitlines()


def variables(output: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in output.splitlines())


def test_run_and_start_return_with_the_link_up_and_rm_leaves_nothing(
    egress, sandboxes, wrapper, upstream
):
    container = wrapper.detach("--name", egress.home.name)
    assert sandboxes.containers() == [container]
    assert wrapper.linked() == [True]
    assert sandboxes.inspect()["HostConfig"]["NetworkMode"] == "none"

    wrapper("stop", "-t", "1", container)
    egress("stop")
    wrapper("start", container[:12])
    assert wrapper.linked() == [True]
    assert wrapper("exec", egress.home.name, "sh", "-c", CALL).stdout == "200"
    assert upstream.last_key == ACME_KEY
    done = wrapper("exec", "-i", container, "sh", "-c", "cat; exit 7", stdin="in", code=7)
    assert (done.stdout, done.stderr) == ("in", "")

    wrapper("rm", "-f", container)
    assert sandboxes.leftovers() == []


def test_keys_enter_only_as_tokens_on_run_and_on_exec(egress, sandboxes, wrapper):
    file = egress.home / "variables"
    file.write_text(f"# note\r\n  FILED=a {ACME_KEY}\r\nBY_NAME\r\nWINNER=file\r\n")
    flags = ["-e", "ACME_KEY", f"-eOPENROUTER_API_KEY={OPENROUTER_KEY}", "-e", "WINNER=flag"]
    flags += [f"--env=INLINE=b {ACME_KEY}", "--env-file", str(file)]
    shell = {"ACME_KEY": ACME_KEY, "BY_NAME": f"c {ACME_KEY}"}
    container = wrapper.detach(*flags, "--label", f"note={ACME_KEY}", env=shell)
    assert MARK not in json.dumps(sandboxes.inspect())
    at_run = variables(docker("exec", container, "env"))

    egress("setup", "--rotate-tokens", "--yes")
    at_exec = variables(wrapper("exec", *flags, container, "env", env=shell).stdout)

    assert at_run["ACME_KEY"] != at_exec["ACME_KEY"]
    for seen in (at_run, at_exec):
        token = seen["ACME_KEY"]
        assert "hegress" in token
        assert seen["OPENROUTER_API_KEY"].startswith("sk-or-v1-hegress")
        found = [seen[name] for name in ("FILED", "INLINE", "BY_NAME", "WINNER")]
        assert found == [f"a {token}", f"b {token}", f"c {token}", "flag"]

    file.write_text(f"DB_PASSWORD={OTHER_KEY}\n")
    for form in ("-eDB_PASSWORD", f"-eDB_PASSWORD={OTHER_KEY}", f"--env-file={file}"):
        shell = {"DB_PASSWORD": OTHER_KEY}
        refusal = wrapper.refusal("run", form, wrapper.image, "env", env=shell)
        assert "hermes-egress protect DB_PASSWORD" in refusal
        assert "DB_PASSWORD" not in wrapper("exec", form, container, "env", env=shell).stdout
    assert sandboxes.containers() == [container]
    assert len(wrapper.listed()) == 1


def test_a_key_in_the_entrypoint_or_the_command_becomes_a_token(sandboxes, wrapper):
    wrapper("create", "--entrypoint", f"/bin/{ACME_KEY}", wrapper.image, ACME_KEY)

    command = sandboxes.inspect()["Config"]["Cmd"]
    assert ["hegress" in word for word in command] == [False, True, True]
    assert MARK not in json.dumps(sandboxes.inspect())


def test_containers_that_end_by_themselves_are_no_failure(sandboxes, wrapper):
    assert wrapper("run", "--rm", wrapper.image, "sh", "-c", CALL).stdout == "200"
    assert sandboxes.leftovers() == []

    container = wrapper("create", "-i", wrapper.image, "sh", "-c", CALL).stdout.strip()
    assert wrapper("start", "-ai", container).stdout == "200"


def test_a_container_made_without_it_is_not_entered_even_under_a_name_of_ours(egress, wrapper):
    name = egress.home.name
    docker("rm", wrapper("create", "--name", name, wrapper.image, "env").stdout.strip())
    foreign = wrapper.bypass("--name", name)

    for container in (foreign, name):
        for call in (["exec", container, "env"], ["restart", container]):
            done = wrapper(*call, code=None)
            assert (done.returncode != 0, done.stdout) == (True, "")
            assert "No such container" in done.stderr


def test_hermes_is_offered_no_container_that_exec_would_refuse(egress, wrapper):
    container = wrapper("create", "--label=hermes-agent=1", wrapper.image, "env").stdout.strip()
    assert wrapper(*REUSE).stdout.split() == [container]

    egress.configure(sandbox={"docker_network": False})
    assert wrapper(*REUSE).stdout == ""
    assert "docker_network" in wrapper.refusal("start", container)

    egress.configure()
    egress("stop")
    shutil.rmtree(egress.state / "sandboxes")
    assert wrapper(*REUSE).stdout == ""


def test_a_mount_is_judged_again_when_its_container_starts(egress, wrapper):
    project = egress.home / "project"
    project.mkdir()
    container = wrapper("create", "-v", f"{project}:/p", wrapper.image, "env").stdout.strip()
    (project / ".env").write_text(f"COPY={ACME_KEY}\n")

    assert str(project / ".env") in wrapper.refusal("start", container)


def test_a_mount_is_judged_again_on_exec_unless_it_is_gone_or_the_sandboxs_own(egress, wrapper):
    own = egress.home / ".hermes/sandboxes/docker/task/workspace"
    project, passing = egress.home / "project", egress.home / "passing"
    for folder in (own, project, passing):
        folder.mkdir(parents=True)
    container = wrapper.detach(f"-v{own}:/workspace", f"-v{project}:/p", f"-v{passing}:/passing")

    (project / ".env").write_text(f"COPY={ACME_KEY}\n")
    assert str(project / ".env") in wrapper.refusal("exec", container, "cat", "/p/.env")

    (project / ".env").write_text("COLOUR=green\n")
    (own / ".env").write_text("#\n" * 2**20)  # too large to be searched
    passing.rmdir()
    assert wrapper("exec", container, "cat", "/p/.env").stdout == "COLOUR=green\n"


def test_hermes_may_mount_its_cache_folders_and_a_skills_login_in_its_own_way(egress, wrapper):
    home = egress.dotenv.parent
    (home / "cache/images").mkdir(parents=True)
    for name in ("cache/bws_cache.json", "cache/images/a.txt", "google_token.json"):
        (home / name).write_text(f"{name} ")

    def mount(name: str, options=":ro") -> str:
        return f"-v{home / name}:/root/.hermes/{name}{options}"

    script = "cd /root/.hermes; cat cache/images/a.txt google_token.json"
    flags = ["--rm", mount("cache/images"), mount("google_token.json")]
    shown = wrapper("run", *flags, wrapper.image, "sh", "-c", script).stdout
    assert shown == "cache/images/a.txt google_token.json "

    for flag, name in [
        (mount("cache"), "bws_cache.json"),
        (mount("cache/bws_cache.json"), "bws_cache.json"),
        (mount("google_token.json", ""), "google_token.json"),
        (f"-v{home}/google_token.json:/elsewhere:ro", "google_token.json"),
    ]:
        assert f"{name} (" in wrapper.refusal("run", flag, wrapper.image, "env")


def test_mounts_that_expose_keys_are_refused_in_every_spelling(egress, wrapper, engine_calls):
    ssh = egress.home / ".ssh"
    ssh.mkdir()
    (egress.home / "link").symlink_to(ssh)
    bind = f"type=bind,source={ssh},target=/x"
    for flag, reason in [
        (f"-v{egress.dotenv}:/x:ro", ".env"),
        (f"--volume={egress.state}:/x", str(egress.state)),
        (f"-v={egress.home}/link:/x", ".ssh"),
        (f"--mount={bind}", ".ssh"),
        (f"--mount=SRC={ssh},DST=/x", ".ssh"),
        (f"--mount={bind},type=tmpfs", "two types"),
        (f"--mount={bind},consistency=cached\n,type=tmpfs", "line breaks"),
        (f'--mount=type=tmpfs,"source={ssh}",target=/x', "quotes"),
        (f"--mount=target=/x,volume-opt=device={ssh}", "can be checked"),
    ]:
        assert reason in wrapper.refusal("run", flag, wrapper.image, "env"), flag
    assert engine_calls() == []


def test_calls_that_could_undo_the_isolation_never_reach_the_engine(wrapper, engine_calls):
    for call, reason in [
        ("run --privileged x", "--privileged is refused"),
        ("container run -itP x", "-P is refused"),
        ("create --net=host x", "--net host is refused"),
        ("run --cap-add NET_ADMIN x", "NET_ADMIN is refused"),
        ("run --unheard-of x", "not known"),
        ("run --help --help=false --privileged x", "--help is refused"),
        ("run --name", "needs a value"),
        ("run -d", "needs an image"),
        (f"run --name {ACME_KEY} x", "the key of ACME_KEY"),
        (f"run -v /{ACME_KEY}:/x x", "the key of ACME_KEY"),
        (f"run {ACME_KEY}", "the key of ACME_KEY"),
        (f"run --{ACME_KEY} x", "not shown"),
        (f"exec {ACME_KEY} env", "No such container"),
        ("exec --privileged x env", "--privileged is refused"),
        ("exec -v a:/b x env", "cannot change"),
        ("exec x", "needs a container and a command"),
        ("start --all", "--all is refused"),
        ("--debug run x", "no flags before"),
        *((call, "does not pass it on") for call in ("network connect a b", "compose up")),
        *((call, "does not pass it on") for call in ("build .", "image build .", "stack deploy")),
        *((call, "does not pass it on") for call in ("volume create v", "cp a b:/", "rename a b")),
    ]:
        assert reason in wrapper.refusal(*call.split()), call
    assert engine_calls() == []


def test_harmless_calls_reach_the_engine_unchanged(wrapper, engine_calls):
    calls = ["version", "--version", "info --format x", "image inspect x", "run --help", "ps -a"]
    for call in calls:
        wrapper(*call.split(), code=1)
    assert engine_calls() == calls


def test_pull_never_is_honoured(wrapper, engine_calls):
    wrapper.refusal("run", "--pull=never", "absent.test/image")

    assert engine_calls() == ["image inspect absent.test/image"]
