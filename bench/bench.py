"""The benchmark: prints one table. See docs/performance.md for the method.

usage: bench.py BUILD-FOLDER [--rounds N] [--chart FILE] [--without NAME] [WORD...]
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

import works
from chart import draw
from peers import CONTENDERS, FOR_DOWNLOADS, HAPROXY_NAME, OURS, Contender
from stage import H1_HOST, H2_HOST, Stage, Target, allow_descriptors, end_in_order
from works import POST, REQUESTS, NotMeasured, per_request

SLOWNESS = {"mitmproxy": 30}  # it is given less work, so that a run is bounded in time
DESCRIPTORS = allow_descriptors(25000)


@dataclass
class Row:
    title: str
    unit: str
    target: float
    is_ratio: bool = False  # the target is a multiple of HAProxy's figure
    but: Sequence[str] = ()  # the contenders that cannot do this work
    figures: dict[str, list[float]] = field(default_factory=dict)

    @property
    def judged(self) -> list[float]:
        ours = self.figures.get(OURS, [])
        theirs = self.figures.get(HAPROXY_NAME, [])
        return [a / b for a, b in zip(ours, theirs, strict=True)] if self.is_ratio else ours

    def cells(self, names: list[str]) -> list[str]:
        shown = [
            f"{median(self.figures[name]):.3g}" if name in self.figures else "" for name in names
        ]
        shown = [f"{float(text):g} {self.unit}" if text else "" for text in shown]
        if not (judged := self.judged):
            return [self.title, *shown, "not measured", "", ""]
        unit = "× HAProxy" if self.is_ratio else self.unit  # noqa: RUF001
        spread = f" ({min(judged):.3g} to {max(judged):.3g})" if len(judged) > 1 else ""
        result = f"{median(judged):.3g}{spread}"
        verdict = "met" if median(judged) <= self.target else "**missed**"
        return [self.title, *shown, result, f"≤ {self.target:g} {unit}", verdict]


class Benchmark:
    def __init__(self, stage: Stage, options: argparse.Namespace) -> None:
        self.stage = stage
        self.rounds: int = options.rounds
        self.words: list[str] = options.words
        self.names = [name for name in CONTENDERS if name not in options.without]

    def able(self, row: Row) -> list[str]:
        return [name for name in self.names if name not in row.but]

    def compare(
        self,
        row: Row,
        measure: Callable[[Stage, Target, int], float],
        contenders: dict[str, Contender] = CONTENDERS,
    ) -> None:
        """The contenders take turns, in an order that rotates, after a round to warm them."""
        names = self.able(row)
        with ExitStack() as stack:
            targets = {name: stack.enter_context(contenders[name](self.stage)) for name in names}
            for name, target in targets.items():
                self.stage.load(target, POST | {"requests": 2000 // SLOWNESS.get(name, 1)})
            for number in range(self.rounds):
                shift = number % len(names)
                for name in names[shift:] + names[:shift]:
                    figure = measure(self.stage, targets[name], SLOWNESS.get(name, 1))
                    row.figures.setdefault(name, []).append(figure)

    def compare_fresh(self, row: Row, measure: Callable[[Target], float]) -> None:
        """Memory is not given back, so each is started anew; and it varies little, so once."""
        for name in self.able(row):
            with CONTENDERS[name](self.stage) as target:
                row.figures[name] = [measure(target)]

    def alone(
        self,
        row: Row,
        prepare: Callable[[Stage], AbstractContextManager[Callable[[], float]]],
        times: int = 1,
    ) -> None:
        with prepare(self.stage) as measure:
            row.figures[OURS] = [measure() for _ in range(times * self.rounds)]

    def once(self, row: Row, measure: Callable[[], float]) -> None:
        row.figures[OURS] = [measure()]

    def plan(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        fresh = {"connections": 8, "per_connection": 1}
        for title, unit, target, measure in (
            ("CPU for a keep-alive POST", "µs", 0.8, per_request(REQUESTS, POST)),
            ("Added latency, p50", "µs", 1.0, works.added_latency("p50_ns")),
            ("Added latency, p99", "µs", 1.0, works.added_latency("p99_ns")),
            ("CPU for a new connection", "µs", 0.9, per_request(600, fresh)),
            ("CPU for one SSE event", "µs", 0.9, works.event),
        ):
            yield Row(title, unit, target, True), partial(self.compare, measure=measure)
        yield from self.plan_downloads()
        yield from self.plan_h2()
        if os.geteuid() == 0:
            yield from self.plan_memory()
        else:
            print("Only root can measure the memory of our processes.", file=sys.stderr)
        launch = partial(self.alone, prepare=works.launching, times=3)
        yield Row("`run` over a bare `docker run`", "ms", 100), launch
        replacement = partial(self.alone, prepare=works.replacement)
        yield Row("From a killed worker to the next response", "ms", 1000), replacement
        for title, target, prepare in (
            ("1,000 rules and 100 credentials, over 10 and 1", 1.1, works.large_policy),
            ("The link, over the shared listener", 1.05, works.link_cost),
            ("CPU for an agent's turn with the meter, over without", 1.1, works.watching_cost),
        ):
            yield Row(title, "×", target), partial(self.alone, prepare=prepare)  # noqa: RUF001
        budget = partial(self.alone, prepare=works.budget_delay)
        yield Row("Latency that a budget adds to a turn, p50", "ms", 2), budget

    def plan_downloads(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        title, compare = "CPU for 1 GiB down", partial(self.compare, measure=works.download)
        yield Row(title, "s", 0.8, True), partial(compare, contenders=FOR_DOWNLOADS)
        yield Row(f"{title}, HAProxy untuned", "s", 0.8, True, ["nginx", "mitmproxy"]), compare

    def plan_h2(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        """nginx 1.22 has no HTTP/2 upstreams, and mitmproxy offers one what the client chose."""
        for host, suffix, unable in (
            (H2_HOST, "", "nginx"),
            (H1_HOST, ", HTTP/1.1 upstream", "mitmproxy"),
        ):
            measure = per_request(
                REQUESTS, {"hosts": host, "connections": 4, "streams": 8, "h2": 100}
            )
            row = Row(f"CPU for an HTTP/2 request{suffix}", "µs", 1.0, True, [unable])
            yield row, partial(self.compare, measure=measure)

    def plan_memory(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        for host, suffix, target in ((H1_HOST, "", 40), (H2_HOST, ", HTTP/2 upstream", 24)):
            for count in (1000, min(10000, DESCRIPTORS // 2 - 100)):
                measure = partial(works.idle_stream, self.stage, streams=count, host=host)
                but = ["nginx", "mitmproxy"] if host == H2_HOST else ["mitmproxy"] * (count > 1000)
                title = f"Memory for an idle stream, at {count:,}{suffix}"
                row = Row(title, "KiB", target, but=but)
                yield row, partial(self.compare_fresh, measure=measure)
        idle = partial(self.compare_fresh, measure=works.idle_daemon)
        yield Row("The idle daemon, PSS", "MiB", 12), idle
        for is_whole, what in ((False, "the daemon's share"), (True, "all its processes")):
            for count in (10, 100):
                each = partial(works.idle_sandbox, self.stage, count, is_whole)
                row = Row(f"An idle sandbox, at {count}, PSS of {what}", "MiB", 4)
                yield row, partial(self.once, measure=each)
        row = Row("The busiest of 4 workers, over the mean", "×", 1.1)  # noqa: RUF001
        yield row, partial(self.alone, prepare=works.worker_spread)

    def run(self) -> Iterator[Row]:
        for row, measure in self.plan():
            if not self.words or any(word in row.title for word in self.words):
                with suppress(NotMeasured):
                    measure(row)
                yield row


def print_cells(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the proxy against its peers.")
    parser.add_argument("build", type=Path)
    parser.add_argument("words", nargs="*", help="measure only the rows whose title has one")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--without", action="append", default=[], choices=["nginx", "mitmproxy"])
    parser.add_argument("--chart", type=Path, help="write an SVG of the ratios there")
    options = parser.parse_intermixed_args()
    end_in_order()

    rows = []
    with Stage(options.build) as stage:
        benchmark = Benchmark(stage, options)
        heading = ["Work", *benchmark.names, "Median (spread)", "Target", ""]
        print_cells(heading)
        print_cells(["---"] * len(heading))
        for row in benchmark.run():
            print_cells(row.cells(benchmark.names))
            rows.append(row)

    if options.chart:
        bars = [(row.title, row.judged, row.target) for row in rows if row.is_ratio]
        options.chart.write_text(draw(bars))


if __name__ == "__main__":
    main()
