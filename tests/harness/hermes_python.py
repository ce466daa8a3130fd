"""Asks the installed hermes-agent, and the libraries that it pins, what they make of something."""

import json
import subprocess
import tempfile

import pytest

from harness.egress import REPOSITORY

PYTHON = REPOSITORY / "build/hermes-venv/bin/python"


def ask_hermes(code: str, **question):
    """`code` finds the arguments in `question`, and leaves its result in `answer`."""
    if not PYTHON.exists():
        pytest.skip("hermes-agent is not installed: run scripts/venv.sh hermes")
    program = (
        f"import json, sys\nquestion = json.load(sys.stdin)\n{code}\nprint(json.dumps(answer))"
    )
    with tempfile.TemporaryDirectory() as home:
        output = subprocess.check_output(
            [PYTHON, "-I", "-c", program],
            input=json.dumps(question),
            env={"HOME": home, "LANG": "C.UTF-8"},
            text=True,
            timeout=60,
        )
    return json.loads(output)
