"""Waiting for conditions. The patience only bounds a test that is failing anyway."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

PATIENCE = 600 if "HERMES_EGRESS_CLOUD" in os.environ else 20  # a real cloud fetches images

T = TypeVar("T")


def wait_for(what: str, condition: Callable[[], T | None]) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value
