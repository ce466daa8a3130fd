"""All that we ask of a cloud's sandbox. Each vendor's adapter implements it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, Protocol

State = Literal["running", "stopped", "gone"]

LABEL = "hermes-egress"  # of a sandbox at its vendor; the value is its name


class AdapterError(Exception):
    """Its text names the cause and the fix."""


@dataclass
class Settings:
    """A limit of 0 is the vendor's own."""

    name: str
    notes: str  # a file on the host, for what the adapter has to remember
    image: str = ""
    cores: float = 0
    memory_mb: int = 0
    disk_mb: int = 0
    seconds: int = 0  # after which the vendor ends it
    is_kept: bool = True
    helpers: dict[str, str] = field(default_factory=dict)  # their paths, by architecture


@dataclass
class Process:
    write: Callable[[bytes], object]
    end_input: Callable[[], object]
    output: Iterator[bytes]


class Sandbox(Protocol):
    """The one with the settings' name. Making this object only logs in."""

    has_exact_output: bool  # False if output is text, or if some of it can be lost

    def state(self) -> State: ...

    def fetch_image(self) -> None:
        """The slow part of creating, which can be interrupted without leaving a sandbox."""

    def create(self) -> None:
        """Starts it with its network blocked, and with its files if it was kept."""

    def upload(self, path: str, program: bytes) -> None: ...

    def execute(self, argv: list[str]) -> Process: ...

    def keep(self) -> None:
        """Stops it if it runs, and saves its files."""

    def destroy(self) -> None:
        """Removes whatever there is of it."""
