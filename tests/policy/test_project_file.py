"""A project's hermes-egress.yaml, `trust`, and `config --explain`."""

import re

import pytest
import yaml

from harness.agents import install
from harness.approving import Watcher, status_of
from harness.backends import Bwrap, on
from harness.launcher import port_of
from harness.upstream import DENIED, DOCS

FILE, CDN = "hermes-egress.yaml", "cdn.acme.test"
LIVE = ["--workspace", "."]
BOTH = f"{status_of(CDN)}; {status_of(DOCS)}"


@pytest.fixture
def bwrap(configured, project):
    project.commit({FILE: f"allow: [{CDN}]\ndeny: [{DOCS}]\n", "src/main.c": ""})
    return Bwrap(configured)


@pytest.fixture
def agent(egress, bwrap):
    install(egress, "mine", '#!/bin/sh\neval "$1"\n')
    egress.configure(agents={"mine": {"command": "mine", "keys": ["OPENROUTER_API_KEY"]}})
    return lambda script, *flags: ("agent", "mine", *flags, "--", script)


@pytest.mark.parametrize("flag", ["--workspace", "--copy"])
def test_it_does_nothing_until_it_is_trusted(egress, bwrap, flag):
    done = bwrap.run(BOTH, [flag, "."])
    assert done.stdout == "403200"
    assert "is not trusted" in done.stderr

    refused = egress("trust", code=1)
    assert f"+ allow: {CDN}\n+ deny: {DOCS}\n" in refused.stdout
    assert "--yes" in refused.stderr
    assert bwrap.run(BOTH, [flag, "."]).stdout == "403200"

    egress("trust", "--yes")
    done = bwrap.run(BOTH, [flag, "."])
    assert done.stdout == "200403"
    assert "trust" not in done.stderr
    assert bwrap.run(BOTH).stdout == "403200"


def test_a_clone_of_a_trusted_project_is_not_trusted(egress, bwrap, project):
    egress("trust", "--yes")
    project.git("clone", "--quiet", ".", "../clone")

    assert bwrap.run(BOTH, ["--workspace", "../clone"]).stdout == "403200"


@pytest.mark.parametrize(
    "edit", [f"echo 'allow: {DENIED}' >{FILE}", f"rm {FILE}", f"ln -sf /etc/hosts {FILE}"]
)
def test_a_sandbox_that_changes_it_gains_nothing(egress, bwrap, edit):
    egress("trust", "--yes")
    bwrap.run(edit, LIVE)

    done = bwrap.run(f"{BOTH}; {status_of(DENIED)}", LIVE)

    assert done.stdout == "200403403"
    assert "the text that you last trusted stays in force" in done.stderr


def test_trust_shows_what_the_change_means_and_reaches_a_running_sandbox(egress, bwrap, project):
    egress("trust", "--yes")
    shell = bwrap.shell(LIVE)
    project.write({FILE: f'# deny: [{DOCS}]\nallow: [{CDN}, "\\x64enied.acme.test"]\n'})

    declined = egress.on_terminal("trust")
    declined.answer("Trust it", "")
    assert declined.wait() == 1
    assert shell(status_of(DENIED)) == "403"
    terminal = egress.on_terminal("trust")
    terminal.answer(rf"it:\s+- deny: {DOCS}\s+\+ allow: {DENIED}\s+1 added, 1 removed.*it\?", "y")

    assert terminal.wait() == 0
    assert shell(f"{BOTH}; {status_of(DENIED)}") == "200200200"
    (project / FILE).unlink()
    assert f"- allow: {CDN}" in egress("trust", "--yes").stdout
    assert shell(BOTH) == "403200"


def test_the_file_has_no_effect_on_the_terminal(egress, bwrap, project):
    project.write({FILE: 'include: ["\\e[2J\\r\\u202ex"]\n'})

    shown = egress("trust", code=1).stdout

    assert shown.isascii()
    assert not set(shown) & set("\x1b\r")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("credentials: {ACME_KEY: {hosts: [a.test]}}", "credentials"),
        ("upstream: {proxy: a.test:1}", "upstream"),
        ("sandbox: {docker_volumes: ['/:/host']}", "sandbox"),
        ("allow: [{host: api.acme.test, tunnel: true}]", "tunnel"),
        ("image: --privileged", "image's name"),
        ("host_ports: [ssh]", f"{FILE}:1"),
        ("allow: [", f"{FILE}:"),
        pytest.param("# " + "x" * 70000, "64 KiB", id="large"),
        pytest.param(f"include: [&a {'x' * 9000}{', *a' * 9000}]", "aliases", id="aliases"),
    ],
)
def test_what_it_cannot_set_is_refused(egress, bwrap, project, text, complaint):
    project.write({FILE: text})

    assert complaint in egress("trust", "--yes", code=2).stderr
    assert not list(egress.state.glob("trusted/*"))


def test_it_sets_keys_a_budget_files_and_ports_under_the_flags(
    egress, bwrap, project, plain_upstream
):
    port = port_of(plain_upstream)
    settings = {
        "only": ["ACME_KEY", "ABSENT_KEY"],
        "budget": 5,
        "include": ["vendor", "absent", "../.gitconfig"],
        "host_ports": [int(port)],
    }
    project.commit({FILE: yaml.dump(settings), ".gitignore": "vendor\n", "vendor/a": "kept\n"})
    egress("trust", "--yes")

    done = bwrap.run(f"cat vendor/a; curl -sS localhost:{port}", ["--copy", "."])

    assert done.stdout == "kept\nhello from the provider\n"
    for remark in ("tokens for ACME_KEY\n", "protect ABSENT_KEY", "of $5.00", ".gitconfig of"):
        assert remark in done.stderr
    done = bwrap.run("true", [*LIVE, "--only", "none", "--budget", "2"])
    assert "no credentials" in done.stderr
    assert "of $2.00" in done.stderr


@on("docker")
def test_its_image_is_where_an_agent_runs(egress, backend, agent, project):
    project.write({FILE: f"image: {backend.flags[-1]}\n"})
    egress("trust", "--yes")

    assert egress(*agent("echo $HOME")).stdout == "/home/agent\n"


def test_an_agent_asks_and_the_answer_is_saved_for_the_project(egress, agent, bwrap, project):
    project.write({FILE: f"# ours\r\nallow:\r\n  - {CDN}\r\nonly: [ACME_KEY]\r\n"})
    egress("trust", "--yes")
    project.write({FILE: (project / FILE).read_bytes() + b"budget: 900\r\n"})
    egress.folder = project / "src"
    watcher = Watcher(egress)
    running = egress.spawn(*agent(status_of(DENIED)))

    watcher.answer("--project")

    assert running.wait() == 0
    assert running.output == "200"
    assert "tokens for OPENROUTER_API_KEY, ACME_KEY" in running.errors
    assert f"# ours\r\nallow:\r\n  - {CDN}\r\n  - {DENIED}\r\n".encode() in (
        (project / FILE).read_bytes()
    )
    assert egress(*agent(status_of(DENIED))).stdout == "200"
    assert "+ budget: 900\n1 added, 0 removed" in egress("trust", code=1).stdout


def test_the_first_saved_answer_makes_the_file(egress, agent, project):
    (project / FILE).unlink()
    terminal = egress.on_terminal("approve")
    terminal.expect("Waiting")
    running = egress.spawn(*agent(status_of(CDN)))
    terminal.expect(r"\(p\)roject.*\(n\)o ")

    terminal.type("p")

    assert running.wait() == 0
    assert yaml.safe_load((project / FILE).read_text()) == {"allow": [CDN]}
    assert "trusted as it is" in egress("trust").stdout


def test_an_answer_is_not_written_through_a_link(egress, bwrap, project):
    target = egress.home / "notes.yaml"
    target.write_text("")
    shell, watcher = bwrap.shell([*LIVE, "--ask"]), Watcher(egress)
    shell.begin(f"ln -sf {target} {FILE}; {status_of(DENIED)}")

    assert "not a link" in egress("approve", watcher.next()["id"], "--project", code=2).stderr
    assert target.read_text() == ""


def test_the_config_can_keep_an_agent_from_asking(egress, agent):
    egress.pin(unknown_hosts="refuse")
    Watcher(egress)

    assert egress(*agent(status_of(DENIED))).stdout == "403"


def test_check_and_explain_say_where_each_setting_comes_from(egress, bwrap, project):
    egress.write_config(
        f"allow: [{DOCS}]\nworkers: 2\ncredentials:\n  OPENAI_API_KEY:\n"
        "sandbox:\n  budget: 9\n  docker_env: {DB_PASSWORD: plain, MODE: test}\n"
    )
    project.write({FILE: f"allow: [{CDN}]\ndeny: [{DOCS}]\nbudget: 5\n"})
    assert "not trusted" in egress("check", CDN, code=1).stderr
    egress("trust", "--yes")

    lines = {re.sub(" +", " ", line) for line in egress("config", "--explain").stdout.splitlines()}

    assert lines >= {
        "default limits.connections: 2048",
        "egress.yaml:2 workers: 2",
        f"egress.yaml:1 allow: {DOCS}",
        "catalogue credentials.OPENAI_API_KEY.hosts: [api.openai.com]",
        "egress.yaml:7 sandbox.docker_env.MODE: test",
        f"{FILE}:1 allow: {CDN}",
        f"{FILE}:3 budget: 5",
    }
    assert not [line for line in lines if re.search("workers: 1|budget: 9|plain", line)]
    assert f"{project / FILE}:1" in egress("check", CDN).stdout
    assert f"{FILE}:2" in egress("check", DOCS, code=1).stdout
