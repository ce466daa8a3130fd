"""The `exec` calls of Hermes releases after 0.19.0: their scripts, their skills, their browser."""

import json
import re
import shlex

import pytest

from harness.hermes import CALL, Wrapper, bash_image, command_script
from harness.keys import ACME_KEY, OTHER_KEY
from harness.upstream import API

pytestmark = pytest.mark.launching

SKILL = {"NOTES_API_KEY": OTHER_KEY}
POLICIES = ["/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"]


@pytest.fixture
def wrapper(configured, sandboxes, images):
    return Wrapper(configured, images("bash", bash_image))


def in_bash(wrapper, container: str, script: str, env: dict | None = None):
    flags = [word for name in env or {} for word in ("-e", name)]
    return wrapper("exec", *flags, container, "bash", "-c", script, env=env)


@pytest.mark.parametrize(
    "shape",
    [{}, {"passed": ["COLOUR"]}, {"passed": ["COLOUR"], "lacking": ["SHADE"]}, {"snapshot": None}],
    ids=["source first", "passed names", "lacking names", "no snapshot"],
)
def test_every_shape_of_script_gets_the_rotated_tokens(egress, wrapper, upstream, shape):
    container = wrapper.detach()

    def run(command: str) -> str:
        script = command_script(command, **shape)
        return in_bash(wrapper, container, script, {"COLOUR": "red"}).stdout.strip()

    old = run("echo $ACME_KEY")
    egress("setup", "--rotate-tokens", "--yes")

    assert run(CALL) == "200"
    assert upstream.last_key == ACME_KEY
    assert run(f"(ACME_KEY={old}; {CALL})") == "401"
    text = "a\nsource /tmp/hermes-snap-0a1b.sh\nb"
    assert run(f'echo "{text}"') == text


def test_a_name_that_the_profile_lacks_stays_unset(wrapper):
    container = wrapper.detach()
    in_bash(wrapper, container, command_script("true"))

    script = command_script("echo ${ACME_KEY-unset}", lacking=["ACME_KEY"])
    assert in_bash(wrapper, container, script).stdout == "unset\n"


def test_a_skills_secret_is_left_out_and_reported_once_with_a_command_that_works(
    egress, wrapper, upstream
):
    egress("hermes", "enable", "--yes")
    egress.dotenv.write_text(f"{egress.dotenv.read_text()}NOTES_API_KEY={OTHER_KEY}\n")
    container = wrapper.detach()
    script = command_script('echo "[$NOTES_API_KEY] $COLOUR"')

    first, second = (in_bash(wrapper, container, script, SKILL | {"COLOUR": "red"}) for _ in "12")

    assert first.stdout == second.stdout == "[] red\n"
    assert second.stderr == ""
    (command,) = re.findall(r"`hermes-egress (protect NOTES_API_KEY HOST)`", first.stderr)
    assert egress("doctor", "--image", wrapper.image).stdout.count(command) == 1

    egress(*shlex.split(command.replace("HOST", API)))
    call = command_script(CALL.replace("ACME_KEY", "NOTES_API_KEY"))
    assert in_bash(wrapper, container, call, SKILL).stdout == "200"
    assert upstream.last_key == OTHER_KEY
    assert "NOTES_API_KEY" not in egress("doctor", "--image", wrapper.image).stdout


def test_the_reported_command_names_the_profile_that_hermes_runs(egress, wrapper):
    profile = {"HERMES_HOME": str(egress.home / "my hermes")}
    egress.dotenv.parent.rename(profile["HERMES_HOME"])
    egress.state = egress.home / "my hermes/egress"
    egress.environment |= profile

    said = in_bash(wrapper, wrapper.detach(), "true", SKILL).stderr

    command = shlex.split(re.search("run `(.*?)`", said).group(1))
    assert command[:3] == [f"HERMES_HOME={profile['HERMES_HOME']}", "hermes-egress", "protect"]
    assert f"add it to {profile['HERMES_HOME']}/.env" in said


def test_the_report_waits_for_output_that_the_model_reads(wrapper):
    container = wrapper.detach()

    for internal in ("export -p > /tmp/hermes-snap-0a1b.sh", command_script("cat /dev/null")):
        assert in_bash(wrapper, container, internal, SKILL).stderr == ""
    assert "NOTES_API_KEY" in in_bash(wrapper, container, command_script("ls"), SKILL).stderr


def test_a_skills_own_proxy_is_left_out_too(wrapper):
    script, theirs = command_script(CALL), {"HTTPS_PROXY": "http://proxy.corp.test:3128"}

    done = in_bash(wrapper, wrapper.detach(), script, theirs)

    assert done.stdout == "200"
    assert "run without HTTPS_PROXY" in done.stderr


@pytest.mark.parametrize("variable", ["HERMES_HOME", "HERMES_EGRESS_HOME"])
def test_the_browsers_calls_find_their_state_with_only_path_and_home(
    egress, wrapper, upstream, variable
):
    if variable == "HERMES_HOME":
        profile = egress.home / ".hermes/profiles/work"
        profile.mkdir(parents=True)
        egress.dotenv = egress.dotenv.rename(profile / ".env")
        egress.state = egress.state.rename(profile / "egress")
        egress.environment[variable] = str(profile)
    else:
        egress.state = egress.state.rename(egress.home / "state")
        egress.environment[variable] = str(egress.state)
    container = wrapper.detach()
    egress("stop")
    for name in "0z":  # one sorts before this state's own note, and one after it
        other = {"HERMES_EGRESS_HOME": str(egress.home / f"other-{name}")}
        (egress.home / f".hermes/egress/homes/{name}.json").write_text(json.dumps(other))

    usual = egress.environment
    egress.environment = {name: usual[name] for name in ("PATH", "HOME")}
    try:
        done = wrapper("exec", "-i", "-u", "1000", container, "bash", "-c", f"exec {CALL}")
    finally:
        egress.environment = usual

    assert (done.stdout, done.stderr) == ("200", "")
    assert upstream.last_key == ACME_KEY
    assert egress.status()["running"]


def test_each_build_of_chrome_finds_the_policy_that_trusts_the_ca(egress, wrapper):
    container = wrapper.detach()
    certificate = "".join(
        next(egress.state.glob("sandboxes/*/ca.crt")).read_text().splitlines()[1:-1]
    )

    for folder in POLICIES:
        file = f"{folder}/policies/managed/hermes-egress.json"
        policy = json.loads(wrapper("exec", "-u", "1000", container, "cat", file).stdout)
        assert policy["CACertificates"] == [certificate]
