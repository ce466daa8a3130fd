"""A row of the benchmark's table, and how sure its figure is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import comb, inf
from statistics import median

from peers import HAPROXY_NAME, OTHER_BUILD, OURS


def interval(samples: Sequence[float]) -> tuple[float, float]:
    """Holds their true median with a chance of at least 95%, whatever their distribution."""
    ordered, count = sorted(samples), len(samples)
    outside, chance = 0, 0.0
    while (chance := chance + 2 * comb(count, outside) / 2**count) <= 0.05:
        outside += 1
    return (ordered[outside - 1], ordered[-outside]) if outside else (-inf, inf)


def is_within(samples: Sequence[float], share: float) -> bool:
    low, high = interval(samples)
    middle = median(samples)
    return max(high - middle, middle - low) <= share * abs(middle)


def number(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def estimate(samples: Sequence[float]) -> str:
    if not samples:
        return ""
    low, high = interval(samples)
    return number(median(samples)) + (f" ({number(low)} to {number(high)})" if high < inf else "")


@dataclass
class Row:
    title: str
    unit: str
    target: float | None = None
    is_ratio: bool = False  # the target is a multiple of HAProxy's figure
    but: Sequence[str] = ()  # the contenders that cannot do this work
    figures: dict[str, list[float]] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)  # of instructions, in one round
    is_cut_short: bool = False  # its time was up before its intervals were narrow enough

    def ratios(self, *others: str) -> list[float]:
        """Ours over the figure of the first of those that took part, in the same round."""
        theirs = next((self.figures[name] for name in others if name in self.figures), [])
        pairs = zip(self.figures.get(OURS, []), theirs, strict=False)
        return [a / b if b > 0 else inf for a, b in pairs]  # a difference can fall to nothing

    @property
    def judged(self) -> list[float]:
        return self.ratios(HAPROXY_NAME, OTHER_BUILD) if self.is_ratio else self.figures[OURS]

    def is_settled(self, share: float) -> bool:
        return all(is_within(each, share) for each in (self.judged, self.ratios("nginx")) if each)

    def verdict(self) -> str:
        if self.target is None or OTHER_BUILD in self.figures:
            return ""
        low, high = interval(self.judged)
        word = "met" if median(self.judged) <= self.target else "**missed**"
        unit = "" if self.is_ratio else f" {self.unit}"
        is_open = high < inf and low <= self.target < high
        return f"≤ {self.target:g}{unit}: {'undecided' if is_open else word}"

    def cells(self, names: list[str], with_counts: bool) -> list[str]:
        if OURS not in self.figures:
            return [self.title, "not measured"]
        shown = [
            f"{number(median(self.figures[name]))} {self.unit}" if name in self.figures else ""
            for name in names
        ]
        if not self.is_ratio:
            shown[0] = f"{estimate(self.judged)} {self.unit}"
        ratios = [
            estimate(self.ratios(name)) if self.is_ratio else ""
            for name in names
            if name in (HAPROXY_NAME, OTHER_BUILD, "nginx")
        ]
        counts = [", ".join(f"{name} {number(count)}" for name, count in self.counts.items())]
        rounds = str(len(self.figures[OURS])) + ", cut short" * self.is_cut_short
        return [self.title, *shown, *ratios, *counts * with_counts, rounds, self.verdict()]


def heading(names: list[str], counter: str | None) -> list[str]:
    ratios = [f"Over {name}" for name in names if name in (HAPROXY_NAME, OTHER_BUILD, "nginx")]
    return ["Work", *names, *ratios, *([counter] if counter else []), "Rounds", "Target"]
