"""Real coding agents, started by `agent` from an empty home, against a scripted model."""

import re

import pytest

from harness.agents import ACCOUNT, CodexLogin, install_agent
from harness.keys import MARK, OPENROUTER_KEY, make_key
from harness.model import DONE, TASK, Model

pytestmark = [pytest.mark.agents, pytest.mark.heavy]

KEYS = {
    "claude": ("ANTHROPIC_API_KEY", make_key("anthropic", "sk-ant-api03-")),
    "codex": ("OPENAI_API_KEY", make_key("openai", "sk-proj-")),
    "aider": ("OPENAI_API_KEY", make_key("openai", "sk-proj-")),
    "hermes": ("OPENROUTER_API_KEY", OPENROUTER_KEY),
}
AIDER_TEST = ["--test-cmd", "sh check.sh", "--auto-test"]
UNATTENDED = {
    "claude": ["-p", TASK],
    "codex": ["exec", TASK],
    "aider": ["--model", "gpt-4o", "--edit-format", "whole", *AIDER_TEST, "-m", TASK, "sum.py"],
    "hermes": ["chat", "--model", "acme/large", "-q", TASK],
}
MENDED = "def add(a, b):\n    return a + b\n"

# It also looks for a key in all that the sandbox can read, spelled so as not to find itself.
CHECK = f"""python3 -B -c 'import sum; assert sum.add(1, 2) == 3' && echo passed >report
grep -rlsa '{MARK[:-1]}[{MARK[-1]}]' . "$HOME" /tmp/ /.hermes-egress /proc/[0-9]*/environ >>report
true
"""


@pytest.fixture
def model(upstream, project):
    project.commit(
        {"sum.py": MENDED.replace("+", "-"), "check.sh": CHECK, ".gitignore": ".env\n.aider*\n"}
    )
    return Model(upstream, "sed -i 's/ - / + /' sum.py && sh check.sh && git commit -qam Mend")


def prepare(egress, project, name: str, has_key: bool = True) -> str:
    """The config has nothing but the way to the stand-in, and the key is in the project's .env."""
    variable, key = KEYS[name]
    install_agent(egress, name)
    egress.configure(credentials={}, allow=[])
    project.write({".env": f"{variable}={key}\n" if has_key else ""})
    return key


def check_outcome(egress, project) -> None:
    egress("apply", "--branch", "work")
    egress("apply")
    assert (project / "sum.py").read_text() == MENDED
    assert (project / "report").read_text() == "passed\n"
    assert project.git("status", "--short") == " M sum.py\n?? report"
    assert len(project.git("log", "--format=%s", "work", "--", "sum.py").splitlines()) == 2


def refusals(output: str) -> list[str]:
    return re.findall(r"hermes-egress: (?:denied|refused).*", output)


@pytest.mark.parametrize("name", KEYS)
def test_an_agent_edits_tests_and_commits(egress, project, model, upstream, name):
    key = prepare(egress, project, name)
    if name == "aider":
        model.words = f"{DONE}\n\nsum.py\n```\n{MENDED}```\n"

    done = egress("agent", name, "--", *UNATTENDED[name])

    assert DONE in done.stdout
    assert any(key in str(request.fields) for request in upstream.requests)
    assert refusals(done.stderr) == []
    check_outcome(egress, project)


def test_codex_works_with_the_hosts_chatgpt_login(egress, project, model, upstream):
    prepare(egress, project, "codex", has_key=False)
    login = CodexLogin(egress, upstream)
    upstream.routes["/"] = upstream.routes.pop("/")

    done = egress("agent", "codex", "--", *UNATTENDED["codex"])

    assert DONE in done.stdout
    turn = [request for request in upstream.requests if request.path.endswith("/responses")][-1]
    assert turn.header("Authorization") == "Bearer " + login.saved["access_token"]
    assert turn.header("ChatGPT-Account-Id") == ACCOUNT
    assert refusals(done.stderr) == []
    check_outcome(egress, project)


def converse(terminal, ready: str, prompt: str) -> None:
    terminal.expect(ready)
    terminal.type(prompt)
    terminal.expect(re.escape(prompt.split()[-1]))
    terminal.submit_until(DONE)


@pytest.mark.parametrize(
    ("name", "ready", "leave", "resume"),
    [
        ("claude", "bypass", "/exit", ["--continue"]),
        ("codex", "shortcuts", "/quit", ["resume", "--last"]),
    ],
)
def test_an_agent_works_on_a_terminal_without_a_question_and_resumes(
    egress, project, model, name, ready, leave, resume
):
    prepare(egress, project, name)
    terminal = egress.on_terminal("agent", name)
    converse(terminal, ready, TASK)
    terminal.type(leave)
    terminal.submit_until(r"discard\? ")
    terminal.type("k\n")
    assert terminal.wait() == 0

    model.words = "SECOND-ANSWER"
    terminal = egress.on_terminal("agent", name, "--", *resume)
    terminal.expect(DONE)
    terminal.type("And then")
    terminal.submit_until(model.words)
    terminal.type(leave)
    terminal.submit_until(r"discard\? ")
    terminal.type("k\n")

    assert terminal.wait() == 0
    assert any(TASK in prompt and "And then" in prompt for prompt in model.prompts)
    assert refusals(terminal.output) == []
    check_outcome(egress, project)


@pytest.mark.parametrize("name", ["claude", "codex", "aider"])
def test_an_agent_stops_at_its_budget_and_shows_it(egress, project, model, name):
    """The first answer costs more than the budget, and asks for another turn."""
    prepare(egress, project, name)
    model.output_tokens = 100_000
    if name == "aider":
        model.words = "sum.py\n```\nadd = None\n```\n"

    done = egress("agent", name, "--budget", "0.05", "--", *UNATTENDED[name], code=None)

    own_words = re.sub(r"(?m)^hermes-egress: .*", "", done.stdout + done.stderr)
    assert re.search(r"budget\s+of\s+\$0.05", own_words)
    assert len(model.prompts) == 1
    assert re.search(r"hermes-egress: \S+ has spent \$\S+ of its budget of \$0.05\n", done.stderr)
