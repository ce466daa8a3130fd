"""The manual against the program: nothing is undocumented, and what it tells you to type works."""

import re
import shlex
import subprocess

import pytest

from harness.egress import REPOSITORY
from harness.manual import actions_of, commands, flags_of, help_of, readme_blocks

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]


def page(name: str) -> str:
    return (REPOSITORY / name).read_text()


def code_in(text: str) -> str:
    return "\n".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))


def lacking(words, text: str) -> list[str]:
    code = code_in(text)
    return [word for word in words if not re.search(rf"(?<![\w-]){word}(?![\w-])", code)]


@pytest.mark.parametrize("command", commands())
def test_a_command_is_documented_with_its_actions_and_flags(command):
    sections = [text.split("\n", 1) for text in page("docs/commands.md").split("\n## ")[1:]]
    own = "\n".join(
        body
        for heading, body in sections
        if command in heading.split(", ") or re.search(rf"^\| `{command}[ `]", body, re.MULTILINE)
    )

    assert own, "docs/commands.md has no section for it"
    actions = [f"{command} {action}" for action in actions_of(command)]
    flags = set(flags_of(command)) - set(flags_of("run") if "[`run`](#run)" in own else [])
    assert lacking([*actions, *flags], own) == []


def test_every_config_key_is_documented():
    sources = "".join(file.read_text() for file in REPOSITORY.glob("config/*.c"))
    tables = re.findall(r"struct setting \w+\[\] = \{(.*?)\};", sources, re.DOTALL)
    keys = set(re.findall(r'\{"(\w+)",', "".join(tables)))
    text = re.sub(r"^## (\w+)$", r"`\1`", page("docs/configuration.md"), flags=re.MULTILINE)

    assert keys > {"listen", "subprotocol", "audit_files"}
    assert lacking(sorted(keys), text) == []


def test_every_refusal_is_documented_with_its_status():
    refusals = re.findall(r'\] = \{"(\w+)", (\d+)', page("proxy/policy/refusal.c"))
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \|", page("docs/troubleshooting.md"), re.MULTILINE)

    assert ("host_not_allowed", "403") in refusals
    assert set(refusals) == {(code, status) for status, code in rows}


def test_the_readme_lists_every_page():
    pages = [f"(docs/{file.name})" for file in REPOSITORY.glob("docs/*.md")]

    assert [link for link in pages if link not in page("README.md")] == []


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for file in PAGES:
        for name, anchor in re.findall(r"\]\(([^():#]*)#?([^():]*)\)", file.read_text()):
            target = file.parent / name if name else file
            text = target.read_text().lower() if target.is_file() else ""
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            if not target.exists() or anchor not in ["", *anchors]:
                broken.append(f"{file.name}: {name}#{anchor}")

    assert broken == []


def test_the_readmes_make_targets_exist():
    targets = re.findall(r"\bmake ([a-z]+)", "".join(readme_blocks()))
    rules = "".join(file.read_text() for file in REPOSITORY.glob("packaging/*.mk"))

    assert targets
    assert set(targets) <= set(re.findall(r"^(\w+):", page("Makefile") + rules, re.MULTILINE))


@pytest.mark.parametrize("command", commands())
def test_a_commands_example_parses(egress, tmp_path, command):
    """A shell reads the example, and the program then reads its flags as far as a final --help."""
    example = help_of(command).split("Example:\n")[1]
    recorder = tmp_path / "hermes-egress"
    recorder.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\" >arguments\n")
    recorder.chmod(0o755)
    (tmp_path / "python3").symlink_to("/bin/true")
    environment = {"PATH": str(tmp_path), "EDITOR": "true"}
    subprocess.run(["/bin/sh", "-ec", example], env=environment, cwd=tmp_path, check=True)
    words = (tmp_path / "arguments").read_text().splitlines()
    own = words[: words.index("--")] if "--" in words else words

    assert words[0] == command, shlex.join(words)
    assert egress(*own, "--help").stdout == help_of(command)
    assert not actions_of(command) or words[1] in actions_of(command)
