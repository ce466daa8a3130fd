"""Somebody who watches for questions, as a program would."""

import json

from harness.egress import Egress
from harness.waiting import wait_for


class Watcher:
    def __init__(self, egress: Egress):
        self._egress = egress
        self.program = egress.spawn("approve", "--watch", "--json")
        wait_for("the watcher", lambda: "watching" in self.program.errors)

    def next(self) -> dict:
        return json.loads(self.program.expect(r"[^\n]+\n")[0])

    def answer(self, *flags: str) -> dict:
        """Answers the next question, and returns it."""
        question = self.next()
        self._egress("approve", question["id"], *flags)
        return question


def status_of(host: str, *options: str, path: str = "/") -> str:
    """A command that prints the status that a sandbox gets."""
    return f"curl -sS -o /dev/null -w '%{{http_code}}' {' '.join(options)} https://{host}{path}"
