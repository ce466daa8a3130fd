"""`agent`, with scripts in the place of the agents' programs."""

import json
import shutil
import sys
import venv
from pathlib import Path

import pytest
import yaml

from harness.agents import install
from harness.backends import need, on
from harness.egress import DEFAULT_CONFIG, DEFAULT_KEYS
from harness.keys import ACME_KEY, FOREIGN_KEY, OPENROUTER_KEY, make_key
from harness.launcher import CALL
from harness.upstream import API, DENIED

ANTHROPIC_KEY = make_key("anthropic", "sk-ant-api03-")
SHELL = '#!/bin/sh\nfor last; do :; done\neval "$last"\n'  # runs its last argument
CREDENTIALS = DEFAULT_CONFIG["credentials"] | {"ANTHROPIC_API_KEY": None}


@pytest.fixture
def agent(egress, project):
    need("bwrap")
    project.commit({"README": "one\n", "src/main.c": ""})
    egress.write_keys(**DEFAULT_KEYS, ANTHROPIC_API_KEY=ANTHROPIC_KEY)
    egress.configure(credentials=CREDENTIALS)
    for name in ("claude", "hermes", "gemini", "opencode"):
        install(egress, name, SHELL)

    def run(script: str, *flags, name: str = "claude", **options):
        return egress("agent", name, *flags, "--", script, **options)

    return run


def write(egress, files: dict[str, str]) -> None:
    for name, text in files.items():
        (egress.home / name).parent.mkdir(parents=True, exist_ok=True)
        (egress.home / name).write_text(text)


def test_it_starts_in_a_copy_of_the_whole_project_with_only_its_own_key(egress, agent, project):
    egress.folder = project / "src"

    done = agent("pwd; echo $HOME; env | grep -o '^[A-Z_]*_KEY'; echo two >../README")

    assert done.stdout.split() == [str(project / "src"), str(egress.home), "ANTHROPIC_API_KEY"]
    assert (project / "README").read_text() == "one\n"
    assert "+two" in egress("diff").stdout


def test_the_user_can_add_keys_and_work_live(agent, project, upstream):
    for flags in (["--only", "ACME_KEY"], ["-e", "ACME_KEY", "--workspace", "."]):
        assert (
            "tokens for ACME_KEY, ANTHROPIC_API_KEY" in agent(f"{CALL}; pwd >here", *flags).stderr
        )

    assert upstream.last_key == ACME_KEY
    assert (project / "here").read_text() == f"{project.path}\n"


def test_an_agent_for_any_provider_gets_the_model_keys_and_no_other(agent):
    done = agent("env | grep -o '^[A-Z_]*_KEY' | sort", name="opencode")

    assert done.stdout.split() == ["ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"]


def test_the_home_and_the_tokens_last_until_they_are_rotated(egress, agent, project):
    first = agent("echo $ANTHROPIC_API_KEY | tee ~/note").stdout
    egress("stop")
    project.write({"README": "edited meanwhile\n"})

    again = agent("cat ~/note README; echo $ANTHROPIC_API_KEY").stdout
    assert again == f"{first}edited meanwhile\n{first}"
    egress("setup", "--rotate-tokens", "--yes")
    assert agent("echo $ANTHROPIC_API_KEY").stdout not in (first, "\n")

    egress.folder = project / "src"
    assert agent("cat ~/note", "--copy", ".", code=1).stdout == ""


def test_a_second_agent_in_a_project_has_a_copy_of_its_own(egress, agent, project):
    first = egress.spawn("agent", "claude", "--", "echo a >a; echo ready; read line")
    first.expect("ready")

    assert agent("echo b >b; ls").stdout.split() == ["README", "b", "src"]
    assert len(project.copies) == 2


def test_settings_come_along_with_tokens_and_without_other_secrets(egress, agent):
    settings = {
        "model": "opus",
        "apiKeyHelper": "pass show key",
        "sandbox": {"enabled": True},
        "env": {"MINE": ANTHROPIC_KEY, "OTHER": ACME_KEY, "DB_PASSWORD": "hunter2secret"},
        "mcp": {
            "args": ["--api-key", "hunter2secret", "postgres://u:hunter2secret@db.acme.test"],
            "headers": {"Authorization": "Bearer hunter2secret"},
        },
    }
    write(
        egress,
        {".claude/settings.json": json.dumps(settings, indent=1), "dots/SKILL.md": "A skill"},
    )
    write(
        egress,
        {".claude/CLAUDE.md": f"Be brief. {FOREIGN_KEY}\n", ".claude/.credentials.json": "hunter2"},
    )
    (egress.home / ".claude/skills").mkdir()
    (egress.home / ".claude/skills/mine").symlink_to(egress.home / "dots")
    (egress.home / ".claude/skills/login").symlink_to("../.credentials.json")

    done = agent("cd ~/.claude; cat settings.json")
    inside = json.loads(done.stdout)

    assert inside["model"] == "opus"
    assert inside["env"]["MINE"].startswith("sk-ant-api03-hegress")
    assert inside["sandbox"] == {"enabled": False}
    assert "apiKeyHelper" not in inside
    assert "settings.json came without what looks like a secret" in done.stderr
    rest = agent(
        "cd ~/.claude; cat CLAUDE.md skills/mine/SKILL.md; grep -r hunter2 . || true"
    ).stdout
    assert rest == "Be brief. \nA skill"


def test_hermes_keeps_its_settings_but_runs_its_commands_in_our_sandbox(egress, agent):
    config = f"model: {{default: a/b, api_key: {OPENROUTER_KEY}}}\nterminal:\n  backend: docker\n"
    write(egress, {".hermes/config.yaml": config + "bot_token: hunter2secret\n"})

    inside = yaml.safe_load(agent("cat ~/.hermes/config.yaml", name="hermes").stdout)

    assert inside["terminal"]["backend"] == "local"
    assert "hegress" in inside["model"]["api_key"]
    assert inside["bot_token"] is None
    assert (
        "OPENROUTER_API_KEY=sk-or-v1-hegress" in agent("cat ~/.hermes/.env", name="hermes").stdout
    )


def test_what_an_earlier_run_left_in_the_home_is_not_followed(egress, agent):
    outside = egress.home / "outside"
    write(egress, {"outside/file": "mine", ".claude/CLAUDE.md": "Be brief."})
    agent("true")
    (home,) = egress.state.glob("data/*/home")
    for name in (".claude", "project", ".local"):
        shutil.rmtree(home / name)
        (home / name).symlink_to(outside if name == ".claude" else f"/oldroot{outside}/new")
    (home / ".claude.json").unlink()
    (home / ".claude.json").symlink_to(outside / "file")

    assert agent("cat ~/.claude/CLAUDE.md README").stdout == "Be brief.one\n"
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"file": "mine"}


def test_toolchains_under_the_home_work_read_only_and_without_their_logins(egress, agent):
    tools = [".cargo/bin/cargo", ".nvm/versions/node/v20/bin/node", "conda/bin/conda", "bin/mine"]
    secrets = [".cargo/credentials.toml", ".nvm/versions/node/v20/etc/npmrc", "conda/.condarc"]
    write(
        egress,
        dict.fromkeys(tools, "#!/bin/sh\necho ${0##*/}\n") | dict.fromkeys(secrets, "hunter2"),
    )
    write(
        egress,
        {"conda/conda-meta/history": "", "bin/deploy": f"KEY={ACME_KEY}", "diary": "hunter2"},
    )
    for tool in tools:
        (egress.home / tool).chmod(0o755)
        egress.environment["PATH"] = f"{(egress.home / tool).parent}:{egress.environment['PATH']}"
    egress.environment["PATH"] += f":{egress.home}"

    done = agent(
        "cargo; node; conda; mine; grep -rs hunter2 ~; cat ~/bin/deploy; : >>~/bin/mine", code=2
    )

    assert done.stdout.split() == ["cargo", "node", "conda", "mine"]
    assert "Read-only file system" in done.stderr


def test_a_preset_of_the_users_own_gets_its_program_with_its_interpreter(egress, agent, upstream):
    environment = egress.home / "tools/env"
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "acme.py").write_text(
        "import os, sys; print(sys.base_prefix, flush=True); os.system(sys.argv[2])"
    )
    script = install(egress, "acme", f"#!{environment}/bin/python\nimport acme\n")
    script.rename(environment / "bin/acme")
    install(egress, "acme", environment / "bin/acme")
    write(egress, {".acme/rules": "Be brief.\n"})
    preset = {
        "command": ["acme", "--yes"],
        "keys": "ACME_KEY",
        "allow": [DENIED],
        "bring": "~/.acme/",
    }
    egress.configure(agents={"acme": preset | {"env": {"RULES": "${HOME}/.acme/rules"}}})

    done = agent(f"cat $RULES; curl -sS https://{DENIED}/; {CALL}", name="acme")

    assert done.stdout.splitlines()[1:] == ["Be brief.", "hello from the provider"]
    assert Path(done.stdout.split()[0]).resolve() == Path(sys.base_prefix).resolve()
    assert upstream.last_key == ACME_KEY


@on("docker", "podman", "apptainer")
def test_in_an_image_the_agent_is_the_images_and_keeps_its_home(egress, backend, project, upstream):
    project.commit({"README": "one\n"})
    egress.pin(agents={"shell": {"command": ["sh", "-c"], "keys": ["ACME_KEY"]}})

    for lines in (1, 2):
        done = egress("agent", "shell", *backend.flags, "--", f"{CALL}; pwd >>~/note; cat ~/note")
        assert done.stdout == f"{project.path}\n" * lines

    assert upstream.last_key == ACME_KEY
    assert project.copies == []


@on("docker")
def test_with_a_configured_engine_the_hosts_program_is_mounted(egress, backend, agent):
    egress.pin(sandbox={"backend": "docker", "docker_image": backend.flags[-1]})

    assert agent("echo $HOME").stdout == "/home/agent\n"
    install(egress, "aider", "#!/usr/bin/perl\n")
    assert "use --backend bwrap, or name an --image" in agent("", name="aider", code=125).stderr


def test_what_is_missing_is_one_sentence_with_the_fix(egress, agent):
    egress("start")
    missing = {
        "codex": "codex is not installed; run `npm install -g @openai/codex`",
        "gemini": "gemini has no key; set GEMINI_API_KEY in this shell or in the project's .env",
        "clyde": "there is no agent `clyde`; choose one of claude, codex",
    }
    for name, sentence in missing.items():
        (line,) = agent("true", name=name, code=125).stderr.splitlines()
        assert sentence in line

    rows = dict(line.split(maxsplit=1) for line in egress("agent").stdout.splitlines())
    assert list(rows) == ["claude", "codex", "aider", "hermes", "gemini", "opencode"]
    assert rows["claude"] == "ready, with ANTHROPIC_API_KEY"
    assert rows["gemini"].startswith("has no key; set GEMINI_API_KEY")


def test_with_its_own_login_an_agent_gets_no_token_and_may_use_that_login(agent, upstream):
    call = f"curl -sS --fail https://api.anthropic.com/ -H 'Authorization: Bearer {FOREIGN_KEY}'"
    assert "403" in agent(call, code=22).stderr

    done = agent(f"echo [$ANTHROPIC_API_KEY]; {call}", "--own-login")

    assert done.stdout.startswith("[]")
    assert upstream.last_key == FOREIGN_KEY
    assert "a login that you make inside is not protected" in done.stderr
    assert "403" in agent(f"curl -sS --fail https://{API}/", "--own-login", code=22).stderr


@pytest.mark.parametrize(
    ("preset", "complaint"),
    [
        ({"command": "acme --yes"}, "write each word as an item of a list"),
        ({"command": "sh", "bring": ["../x"]}, "a path inside your home"),
        ({"command": "sh", "bring": ["/etc/x"]}, "a path inside your home"),
        ({"command": "sh", "key": "A"}, "did you mean"),
        ({"keys": ["ACME_KEY"]}, "lacks its `command:`"),
    ],
)
def test_a_mistake_in_a_preset_is_named(egress, agent, preset, complaint):
    egress.configure(agents={"acme": preset})

    assert complaint in agent("true", name="acme", code=125).stderr


def test_a_key_that_is_set_as_the_first_run_advises_works_at_once(egress, project):
    need("bwrap")
    install(egress, "claude", SHELL)
    assert "set ANTHROPIC_API_KEY in this shell" in egress("agent", "claude", code=125).stderr

    egress.environment["ANTHROPIC_API_KEY"] = ANTHROPIC_KEY

    assert "tokens for ANTHROPIC_API_KEY" in egress("agent", "claude", "--", "true").stderr


def test_agents_that_start_at_the_same_moment_each_get_a_copy(egress, agent, project):
    egress("start")

    started = [egress.spawn("agent", "claude", "--", "echo ready; read line") for _ in range(3)]

    for each in started:
        each.expect("ready")
    assert len(project.copies) == 3
