"""`hermes enable` and `doctor` with several profiles, managed files, and calls that are refused."""

import json
import os
from pathlib import Path

import pytest
import yaml

from harness.hermes import WRAPPER, Wrapper
from harness.keys import ACME_KEY, OTHER_KEY

ROUTED = "Hermes' containers go through the proxy"
ACCEPTED = "the wrapper accepts Hermes' calls"
IN_WORK = ", in the profile work"
DOCKER = {"terminal": {"backend": "docker"}}
STANDALONE = {"gateway": {"standalone": True}}


def set_up(home: Path, settings: dict, dotenv: str = "") -> Path:
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.yaml").write_text(yaml.safe_dump(settings))
    with (home / ".env").open("a") as file:
        file.write(dotenv)
    return home


def hermes_files(root: Path) -> dict[Path, str]:
    return {file: file.read_text() for name in (".env", "config.yaml") for file in root.rglob(name)}


def record_gateway(home: Path, **fields) -> None:
    """The test's own process stands for the gateway."""
    state = {"pid": os.getpid(), "start_time": 1, "gateway_state": "running"} | fields
    (home / "gateway_state.json").write_text(json.dumps(state))


def findings(egress, env: dict | None = None) -> list[dict]:
    return json.loads(egress("doctor", "--json", code=None, env=env).stdout)


def faults(egress, env: dict | None = None) -> dict[str, str]:
    """Those that concern Hermes."""
    failed = (each for each in findings(egress, env) if each["result"] == "FAIL")
    return {each["what"]: each["problem"] for each in failed if "Hermes" in each["what"]}


@pytest.fixture
def root(configured) -> Path:
    """The default profile. Its engine is down, which spares `doctor` the rest of its work."""
    programs = configured.home / "bin"
    programs.mkdir()
    (programs / "docker").symlink_to("/bin/false")
    configured.environment["PATH"] = f"{programs}:{configured.environment['PATH']}"
    return set_up(configured.dotenv.parent, DOCKER)


@pytest.fixture
def work(root) -> Path:
    return set_up(root / "profiles/work", {"terminal": {"backend": "local"}}, "COLOUR=red\n")


@pytest.mark.parametrize("shared_state", [False, True])
@pytest.mark.parametrize("start", [".", "profiles/work"])
def test_enable_from_any_profile_covers_them_all_and_disable_restores_them(
    egress, root, work, start, shared_state
):
    set_up(root / "profiles/play", {"proxy": {"enabled": True}}, "TERMINAL_ENV=ssh\n")
    before = hermes_files(root)
    env = {"HERMES_HOME": str(root / start)}
    env |= {"HERMES_EGRESS_HOME": str(egress.state)} if shared_state else {}

    said = egress("hermes", "enable", "--yes", env=env).stdout

    assert "the profile that started it" in said
    for home in (root, *root.glob("profiles/*")):
        assert f"HERMES_DOCKER_BINARY={WRAPPER}\n" in (home / ".env").read_text()
        assert yaml.safe_load((home / "config.yaml").read_text())["terminal"] == DOCKER["terminal"]
        assert faults(egress, env | {"HERMES_HOME": str(home)}) == {}
    egress("hermes", "disable", env=env)
    assert hermes_files(root) == before


def test_unasked_enable_changes_no_other_profile_and_names_what_stays_unprotected(
    egress, root, work
):
    set_up(work, DOCKER)
    untouched = (root / ".env").read_text()

    done = egress("hermes", "enable", code=1, env={"HERMES_HOME": str(work)})

    assert "The profile default stays unprotected" in done.stderr
    assert "get tokens" not in done.stdout
    assert (root / ".env").read_text() == untouched
    assert list(faults(egress, {"HERMES_HOME": str(work)})) == [f"{ROUTED}, in the profile default"]
    assert list(faults(egress)) == [ROUTED]


def test_on_a_terminal_enable_asks_about_each_other_profile(egress, root, work):
    play = set_up(root / "profiles/play", DOCKER)
    talk = egress.on_terminal("hermes", "enable")
    talk.answer(r"The profile play is not protected.*?\] ", "")
    talk.answer(r"The profile work is not protected.*?\] ", "n")

    assert talk.wait() == 1
    assert str(WRAPPER) in (play / ".env").read_text()
    assert list(faults(egress)) == [ROUTED + IN_WORK]


def test_disable_leaves_a_profile_that_was_enabled_by_itself_and_warns(egress, root, work):
    set_up(work, DOCKER)
    egress("hermes", "enable", code=1, env={"HERMES_HOME": str(work)})
    egress("hermes", "enable")

    assert "work stays enabled, but is not protected" in egress("hermes", "disable").stdout
    assert str(WRAPPER) in (work / ".env").read_text()


def test_doctor_finds_each_way_in_which_a_served_profile_misses_the_proxy(egress, root):
    egress("hermes", "enable")
    work = set_up(root / "profiles/work", DOCKER)
    assert "does not name the wrapper" in faults(egress)[ROUTED + IN_WORK]

    set_up(work, {}, f"HERMES_DOCKER_BINARY={WRAPPER}\n")
    assert "in Docker" in faults(egress)[ROUTED + IN_WORK]
    set_up(work, DOCKER)
    assert faults(egress) == {}
    set_up(work, DOCKER, "TERMINAL_ENV=local\n")
    assert "TERMINAL_ENV" in faults(egress)[ROUTED + IN_WORK]
    (work / "config.yaml").write_text("terminal: [\n")
    assert "work/config.yaml" in faults(egress)["Hermes' settings can be read"]


@pytest.mark.parametrize(
    ("settings", "dotenv", "is_served"),
    [
        ({}, "", False),
        ({"multiplex_profiles": True}, "", True),
        ({"gateway": {"multiplex_profiles": True}}, "", True),
        ({"multiplex_profiles": False, "gateway": {"multiplex_profiles": True}}, "", False),
        ({"multiplex_profiles": False}, "GATEWAY_MULTIPLEX_PROFILES=1\n", True),
        ({"multiplex_profiles": True}, "GATEWAY_MULTIPLEX_PROFILES=off\n", False),
    ],
)
def test_a_standalone_profile_counts_only_where_the_old_switch_is_on(
    egress, root, settings, dotenv, is_served
):
    egress("hermes", "enable")
    set_up(root, DOCKER | settings, dotenv)
    set_up(root / "profiles/work", STANDALONE)

    assert list(faults(egress)) == ([ROUTED + IN_WORK] if is_served else [])


def test_turning_the_switch_off_parts_no_profiles_since_newer_releases_ignore_it(
    egress, root, work
):
    set_up(root, DOCKER | {"multiplex_profiles": False})

    assert "gateway.standalone" in egress("hermes", "enable", code=1).stderr


def test_a_standalone_profile_is_left_alone_and_named_unless_it_is_served_or_active(
    egress, root, work
):
    set_up(work, STANDALONE)
    before = hermes_files(work)
    assert "work shares no gateway" in egress("hermes", "enable", "--yes").stdout
    assert hermes_files(work) == before
    assert any("work shares no gateway" in each["what"] for each in findings(egress))

    record_gateway(root, served_profiles=["default", "work"])
    assert "running gateway lists it" in faults(egress)[ROUTED + IN_WORK]
    record_gateway(root, served_profiles=["default", "work"], gateway_state="stopped")
    assert faults(egress) == {}
    (root / "active_profile").write_text("work\n")
    assert "hermes profile use" in faults(egress)[ROUTED + IN_WORK]


def test_enabling_a_standalone_profile_changes_no_other(egress, root, work):
    set_up(work, STANDALONE)
    untouched = (root / ".env").read_text()

    egress("hermes", "enable", "--yes", env={"HERMES_HOME": str(work)})

    assert (root / ".env").read_text() == untouched
    assert faults(egress, {"HERMES_HOME": str(work)}) == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "HERMES_DOCKER_BINARY=/bin/true\n"),
        (".env", "HERMES_DOCKER_BINARY=\n"),
        (".env", "TERMINAL_ENV=local\n"),
        ("config.yaml", "terminal: {backend: local}\n"),
        ("config.yaml", "proxy: {enabled: true}\n"),
    ],
)
def test_a_managed_file_that_overrides_us_is_named_and_never_changed(egress, root, name, text):
    file = egress.home / "managed" / name
    file.parent.mkdir()
    file.write_text(text)
    egress.environment["HERMES_MANAGED_DIR"] = str(file.parent)

    assert str(file) in egress("hermes", "enable", "--yes", code=1).stderr
    assert str(file) in faults(egress)[ROUTED]
    assert file.read_text() == text


def test_managed_files_can_protect_every_profile(egress, root, work):
    managed = set_up(egress.home / "managed", DOCKER, f"HERMES_DOCKER_BINARY={WRAPPER}\n")
    egress.environment["HERMES_MANAGED_DIR"] = str(managed)

    passed = [each["what"] for each in findings(egress) if each["result"] == "ok"]
    assert {ROUTED, ROUTED + IN_WORK} <= set(passed)
    assert str(managed) in egress("hermes", "disable", code=1).stderr


def test_a_gateway_from_before_enable_fails_the_check_until_it_is_restarted(egress, root):
    record_gateway(root)

    assert "hermes gateway restart" in egress("hermes", "enable").stdout
    assert "hermes gateway restart" in faults(egress)[ROUTED]
    record_gateway(root, start_time=2)
    assert "restart" not in egress("hermes", "enable").stdout
    assert faults(egress) == {}


def test_doctor_foresees_what_the_wrapper_would_refuse(egress, root, work):
    egress("hermes", "enable", "--yes")
    egress.configure(listen=[])
    egress("start")
    for settings, reason in [
        ({"docker_volumes": [f"{root}:/h:ro"]}, "would expose"),
        ({"docker_extra_args": ["--privileged"]}, "--privileged is refused"),
        ({"docker_env": {"HTTPS_PROXY": "http://proxy.corp.test"}}, "HTTPS_PROXY is refused"),
        ({"docker_env": {"DB_PASSWORD": OTHER_KEY}}, "sandbox.expose"),
    ]:
        set_up(root, {"terminal": DOCKER["terminal"] | settings})
        assert reason in faults(egress)[ACCEPTED]

    set_up(root, {"terminal": DOCKER["terminal"] | {"docker_env": {"ACME_KEY": "x", "DEPTH": 2}}})
    assert faults(egress) == {}
    (work / "egress/egress.yaml").write_text("unknown: 1\n")
    assert "work/egress/egress.yaml" in faults(egress)[ACCEPTED + IN_WORK]


@pytest.mark.launching
def test_a_refusal_fails_doctor_until_a_call_like_it_succeeds(configured, sandboxes):
    wrapper = Wrapper(configured, sandboxes.image)
    configured("hermes", "enable", "--yes")

    def doctor(code: int) -> str:
        return configured("doctor", "--image", sandboxes.image, code=code).stdout

    wrapper.refusal("run", "--label", "hermes-profile=work", "--privileged", wrapper.image)
    container = wrapper.detach("--label", "hermes-profile=default")
    assert "--privileged is refused" in doctor(1)

    wrapper.detach("--label", "hermes-profile=work")
    wrapper.refusal("exec", "--privileged", container, "env")
    assert ACCEPTED in faults(configured)

    wrapper("exec", container, "env")
    wrapper.refusal("exec", "gone", "env")  # Hermes then makes a new container
    wrapper.refusal("create", "--pull=never", "absent.test/probe")
    assert "All is well" in doctor(0)


def test_enable_dismisses_a_refusal_that_no_call_will_follow(egress, root):
    egress("hermes", "enable")
    Wrapper(egress, "").refusal("compose", "up")
    assert "`compose`" in faults(egress)[ACCEPTED]

    egress("hermes", "enable")
    assert faults(egress) == {}


def test_a_files_name_in_a_refusal_does_not_act_on_the_terminal(egress, root):
    egress("hermes", "enable")
    file = egress.home / "project" / "\x1b[2Jkey"
    file.parent.mkdir()
    file.write_text(ACME_KEY)
    Wrapper(egress, "").refusal("run", f"-v{file.parent}:/p", "any")

    assert "project/?[2Jkey" in egress("doctor", code=1).stdout


def test_a_served_profiles_mounts_are_judged_by_the_rules_of_each_starter(egress, root, work):
    (keys := egress.home / ".ssh").mkdir()
    set_up(work, {"terminal": {"backend": "docker", "docker_volumes": [f"{keys}:/m"]}})
    (work / "egress").mkdir(0o700)
    lifted = {"listen": [], "sandbox": {"unsafe_mounts": [str(keys)]}}
    (work / "egress/egress.yaml").write_text(yaml.safe_dump(lifted))
    egress("hermes", "enable", "--yes")

    found = faults(egress)

    assert list(found) == [ACCEPTED]
    assert "for the profile work" in found[ACCEPTED]


def test_mounts_that_a_profile_sets_in_dotenv_are_judged_too(egress, root, work):
    egress("hermes", "enable", "--yes")
    with (work / ".env").open("a") as file:
        file.write(f"TERMINAL_DOCKER_VOLUMES='{json.dumps([f'{root}:/m'])}'\n")

    assert "would refuse" in faults(egress)[ACCEPTED + IN_WORK]


def test_a_broken_profile_does_not_keep_the_others_from_being_disabled(egress, root, work):
    before = hermes_files(root)
    egress("hermes", "enable", "--yes")
    (set_up(root / "profiles/old", {}) / "config.yaml").write_text("a: [")

    assert "the profile old is left as it is" in egress("hermes", "disable").stderr

    assert hermes_files(root).items() >= before.items()
