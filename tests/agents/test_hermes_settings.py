"""`hermes enable` and `disable`, and `setup` copying Hermes' settings."""

import shutil

import pytest
import yaml

from harness.hermes import WRAPPER, Wrapper
from harness.keys import OPENROUTER_KEY, OTHER_KEY

SETTINGS = """\
# My Hermes
model: some/model
terminal:
  backend: local  # for now
  timeout: 90

proxy:
  enabled: true
"""
FOR_SANDBOXES = f"""\
terminal:
  backend: docker
  cwd: .
  docker_image: registry.test/agent:1
  container_memory: 2048
  container_cpu: plenty
  container_persistent: false
  docker_volumes: ["/srv/data:/data:ro"]
  docker_forward_env: [GH_TOKEN]
  docker_env: {{DB_PASSWORD: {OTHER_KEY}}}
proxy:
  tunnel_port: 9191
  extra_allowed_hosts: ["*.cdn.acme.test", "not a host"]
"""
COPIED = {
    "docker_image": "registry.test/agent:1",
    "container_memory": 2048,
    "container_persistent": False,
    "docker_volumes": ["/srv/data:/data:ro"],
    "docker_forward_env": ["GH_TOKEN"],
}


@pytest.fixture
def settings(egress):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)
    egress.dotenv.write_text("# My keys\n" + egress.dotenv.read_text())
    file = egress.dotenv.with_name("config.yaml")
    file.write_text(SETTINGS)
    file.chmod(0o640)
    return file


def ours(egress) -> dict:
    return yaml.safe_load(egress.config.read_text())


def test_enable_changes_only_what_it_must_and_disable_restores_the_files(egress, settings):
    keys = egress.dotenv.read_text()
    assert "What stays on the host" in egress("hermes", "enable", "--yes").stdout
    egress("hermes", "enable")

    assert settings.read_text() == SETTINGS.replace("local", "docker").replace("true", "false")
    assert egress.dotenv.read_text() == f"{keys}HERMES_DOCKER_BINARY={WRAPPER}\n"
    egress("hermes", "disable")
    assert (settings.read_text(), egress.dotenv.read_text()) == (SETTINGS, keys)
    assert settings.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", ["", "model: x\n", "terminal:\n  timeout: 9\n", "model: x\r\n"])
def test_disable_takes_out_what_enable_added(egress, settings, text):
    settings.write_bytes(text.encode())
    egress("hermes", "enable", "--yes")
    assert yaml.safe_load(settings.read_text())["terminal"]["backend"] == "docker"

    egress("hermes", "disable")
    assert settings.read_bytes() == text.encode()


def test_on_a_terminal_enable_asks_about_each_setting(egress, settings):
    talk = egress.on_terminal("hermes", "enable")
    talk.answer(r"Set terminal.backend to docker\?.*?\] ", "")
    talk.answer(r"Set proxy.enabled to false\?.*?\] ", "n")

    talk.expect("not protected")
    assert talk.wait() == 1
    assert settings.read_text() == SETTINGS.replace("local", "docker")


def test_unasked_enable_leaves_the_settings_and_fails_with_what_to_do(egress, settings):
    said = egress("hermes", "enable", code=1).stderr

    assert "Set terminal.backend to docker" in said
    assert "Set proxy.enabled to false" in said
    assert settings.read_text() == SETTINGS


def test_the_copy_of_the_backend_in_dotenv_is_kept_in_step(egress, settings):
    settings.write_text("terminal: {backend: docker}\n")
    keys = egress.dotenv.read_text() + "TERMINAL_ENV=local\n"
    egress.dotenv.write_text(keys)
    assert "Set TERMINAL_ENV to docker" in egress("hermes", "enable", code=1).stderr
    assert egress.dotenv.read_text().startswith(keys)

    egress("hermes", "enable", "--yes")
    assert egress.dotenv.read_text().startswith(keys.replace("=local", "=docker"))
    egress("hermes", "disable")
    assert egress.dotenv.read_text() == keys


def test_disable_keeps_what_the_user_has_changed_since(egress, settings):
    egress("hermes", "enable", "--yes")
    settings.write_text(settings.read_text().replace("docker", "ssh"))
    egress("hermes", "disable")

    assert settings.read_text() == SETTINGS.replace("local", "ssh")


@pytest.mark.parametrize("engine", [shutil.which("true"), "podman", "/absent/docker"])
def test_the_engine_that_hermes_really_used_goes_behind_the_wrapper(egress, settings, engine):
    keys = f"{egress.dotenv.read_text()}HERMES_DOCKER_BINARY={engine}\n"
    egress.dotenv.write_text(keys)
    egress("hermes", "enable", "--yes")

    adopted = (ours(egress).get("sandbox") or {}).get("engine")
    assert adopted == (engine if engine.endswith("/true") else None)
    egress("hermes", "disable")
    assert egress.dotenv.read_text() == keys


def test_enable_changes_nothing_when_the_settings_cannot_be_read(egress, settings):
    settings.write_text("terminal: [\n")
    before = egress.snapshot()

    assert "config.yaml" in egress("hermes", "enable", "--yes", code=2).stderr
    assert egress.snapshot() == before


def test_disable_removes_the_containers_that_would_have_no_network(configured, sandboxes):
    configured("hermes", "enable", "--yes")
    Wrapper(configured, sandboxes.image)("create", sandboxes.image, "env")

    assert "Removed the container" in configured("hermes", "disable").stdout
    assert sandboxes.leftovers() == []


def test_setup_copies_settings_only_when_told_to_and_never_a_secret(egress, settings):
    settings.write_text(FOR_SANDBOXES)
    assert "--from-hermes" in egress("setup").stdout
    assert not ours(egress).get("sandbox")

    said = egress("setup", "--from-hermes").stdout

    assert ours(egress)["sandbox"] == COPIED
    assert ours(egress)["allow"] == ["*.cdn.acme.test", "cdn.acme.test"]
    assert ours(egress)["listen"] == "127.0.0.1:9191"
    assert "terminal.docker_env (line 10) is not copied, as it may hold a secret" in said
    assert "terminal.container_cpu (line 6) is not copied, as it is not valid" in said


def test_copying_keeps_the_users_own_values_and_happens_once(egress, settings):
    settings.write_text(FOR_SANDBOXES)
    egress.write_config("listen: []\nsandbox:\n  container_memory: 512  # mine\n")
    egress("setup", "--from-hermes")
    once = egress.config.read_text()
    egress("setup", "--from-hermes")

    assert egress.config.read_text() == once
    assert "container_memory: 512  # mine\n" in once
    assert ours(egress)["listen"] == []


@pytest.mark.parametrize(("answer", "copied"), [("", COPIED), ("n", None)])
def test_the_wizard_shows_the_settings_and_asks(egress, settings, answer, copied):
    settings.write_text(FOR_SANDBOXES)
    wizard = egress.on_terminal("setup")
    wizard.answer(r"Which should sandboxes use\?.*?\] ", "")
    wizard.answer(r"Choose \[1\] ", "")
    wizard.answer(r"container_memory: 2048.*Copy them\?.*?\] ", answer)

    assert wizard.wait() == 0
    assert ours(egress).get("sandbox") == copied
