"""Makes the README's picture from a real run of Claude Code against the scripted model."""

import html
import re
import shlex
import textwrap

from harness.agents import install_agent
from harness.egress import REPOSITORY
from harness.keys import make_key
from harness.model import TASK, Model

COLUMNS, CELL_WIDTH, LINE_HEIGHT, MARGIN = 104, 7.8, 18, 16
COLOURS = {r"\$ ": "#ffffff", r"\+": "#7ee787", "-": "#ff7b72", "hermes-egress:": "#8b949e"}


def draw(lines: list[str]) -> str:
    rows = []
    for line in lines:
        colour = next((COLOURS[start] for start in COLOURS if re.match(start, line)), "#c9d1d9")
        for part in textwrap.wrap(line, COLUMNS, subsequent_indent="  ") or [""]:
            place = f'x="{MARGIN}" y="{MARGIN + LINE_HEIGHT * (len(rows) + 0.7):g}"'
            rows.append(f'<text {place} fill="{colour}">{html.escape(part)}</text>')
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, len(rows) * LINE_HEIGHT + 2 * MARGIN
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}"'
    style = ' font-family="monospace" font-size="13" xml:space="preserve">'
    background = '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>'
    return "\n".join([head + style, background, *rows, "</svg>\n"])


def test_the_run_in_the_picture(egress, project, upstream):
    project.commit({"sum.py": "def add(a, b):\n    return a - b\n", ".gitignore": ".env\n"})
    key = make_key("anthropic", "sk-ant-api03-")
    project.write({".env": f"ANTHROPIC_API_KEY={key}\nDB_PASSWORD=hunter2\n"})
    install_agent(egress, "claude")
    egress.serve({}, credentials={}, allow=[])
    egress("protect", "ANTHROPIC_API_KEY")
    Model(upstream, "sed -i 's/ - / + /' sum.py").words = "add() subtracted. It adds now."

    lines = ["$ cd my-project"]
    for command in (["agent", "claude", "--", "-p", TASK], ["diff"], ["apply"]):
        terminal = egress.on_terminal(*command)
        if command[0] == "agent":
            terminal.answer(r"discard\? ", "k")
        assert terminal.wait() == 0
        screen = re.sub(
            r"\x1b(\[[0-9;?<>]*[a-zA-Z]|\][^\a]*\a|\(B|[78])|[\r\x0f]", "", terminal.output
        )
        lines += [f"$ hermes-egress {shlex.join(command)}", *screen.splitlines()]

    assert "a + b" in (project / "sum.py").read_text()
    (REPOSITORY / "docs/agent.svg").write_text(draw(lines))
