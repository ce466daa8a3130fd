"""The benchmark: prints one table. See docs/performance.md for the method.

usage: bench.py BUILD-FOLDER [OPTION...] [WORD...]
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path

import agent_works
import works
from chart import draw
from peers import CONTENDERS, FOR_DOWNLOADS, OTHER_BUILD, OURS, Contender, other_build
from rows import Row, heading
from stage import (
    H1_HOST,
    H2_HOST,
    Stage,
    Target,
    allow_descriptors,
    can_count,
    count_events,
    end_in_order,
)
from works import ALONE, POST, REQUESTS, NotMeasured, per_request

SLOWNESS = {"mitmproxy": 30}  # it is given less work, so that a run is bounded in time
LEAST_ROUNDS, SLOW_ROUNDS = 11, 3
DESCRIPTORS = allow_descriptors(25000)


class Benchmark:
    def __init__(self, stage: Stage, options: argparse.Namespace) -> None:
        self.stage = stage
        self.options = options
        self.counter: str | None = options.counter if can_count(options.counter) else None
        self.words: list[str] = options.words
        self.names = [name for name in CONTENDERS if name not in options.without]
        self.others: dict[str, Contender] = {}
        if options.against:
            self.names = [OURS, OTHER_BUILD]
            self.others[OTHER_BUILD] = partial(other_build, build=options.against)

    def able(self, row: Row) -> list[str]:
        return [name for name in self.names if name not in row.but]

    def rounds(self, row: Row) -> Iterator[int]:
        """Until the row's intervals are narrow enough, or its time is up."""
        deadline, number = time.monotonic() + self.options.seconds, 0
        while number < LEAST_ROUNDS or not (
            row.is_settled(self.options.within / 100) or time.monotonic() > deadline
        ):
            yield number
            number += 1
        row.is_cut_short = not row.is_settled(self.options.within / 100)

    def compare(
        self,
        row: Row,
        measure: Callable[[Stage, Target, int], float],
        contenders: dict[str, Contender] = CONTENDERS,
    ) -> None:
        """The contenders take turns, in an order that rotates, after a round to warm them."""
        names, contenders = self.able(row), self.others | contenders
        with ExitStack() as stack:
            targets = {name: stack.enter_context(contenders[name](self.stage)) for name in names}

            def once(name: str) -> float:
                return measure(self.stage, targets[name], SLOWNESS.get(name, 1))

            for name in names:
                once(name)
            for number in self.rounds(row):
                names = [name for name in names if name not in SLOWNESS or number < SLOW_ROUNDS]
                shift = number % len(names)
                for name in names[shift:] + names[:shift]:
                    row.figures.setdefault(name, []).append(once(name))
            for name in names if self.counter else ():
                row.counts[name] = count_events(
                    self.options.counter, targets[name].pid, partial(once, name)
                )

    def compare_fresh(self, row: Row, measure: Callable[[Target], float]) -> None:
        """Memory is not given back, so each is started anew; and it varies little, so once."""
        for name in self.able(row):
            with (CONTENDERS | self.others)[name](self.stage) as target:
                row.figures[name] = [measure(target)]

    def alone(
        self,
        row: Row,
        prepare: Callable[[Stage], AbstractContextManager[Callable[[], float]]],
    ) -> None:
        with prepare(self.stage) as measure:
            for _ in self.rounds(row):
                row.figures.setdefault(OURS, []).append(measure())

    def once(self, row: Row, measure: Callable[[], float]) -> None:
        row.figures[OURS] = [measure()]

    def plan(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        fresh = {"connections": 8, "per_connection": 1}
        closing = {"connections": 8, "work": "/echo/close"}
        for title, unit, target, measure in (
            ("CPU for a request, on one connection", "µs", 0.8, per_request(2000, ALONE)),
            ("CPU for a request, on 32 connections", "µs", 0.7, per_request(REQUESTS, POST)),
            ("Added latency, p50", "µs", 1.0, works.added_latency("p50_ns")),
            ("Added latency, p99", "µs", 1.0, works.added_latency("p99_ns")),
            ("CPU for a new connection", "µs", 0.75, per_request(200, fresh)),
            ("CPU for a new upstream connection", "µs", 1.0, per_request(200, closing)),
            ("CPU for one SSE event", "µs", 0.9, works.event),
        ):
            yield Row(title, unit, target, True), partial(self.compare, measure=measure)
        yield from self.plan_downloads()
        yield from self.plan_agents()
        yield from self.plan_h2()
        if os.geteuid() == 0:
            yield from self.plan_memory()
        else:
            print("Only root can measure the memory of our processes.", file=sys.stderr)
        launch = partial(self.alone, prepare=works.launching)
        yield Row("`run` over a bare `docker run`", "ms", 100), launch
        replacement = partial(self.alone, prepare=works.replacement)
        yield Row("From a killed worker to the next response", "ms", 1000), replacement
        for title, target, prepare in (
            ("1,000 rules and 100 credentials, over 10 and 1", 1.1, works.large_policy),
            ("The link, over the shared listener", 1.05, works.link_cost),
        ):
            yield Row(title, "×", target), partial(self.alone, prepare=prepare)  # noqa: RUF001

    def plan_downloads(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        title = "CPU for 1 GiB down"
        for suffix, text, target in (
            ("", "bytes", 0.8),
            (", JSON full of the key's prefix", "json", 1.3),
            (", gzip", "gzip", None),
        ):
            row = Row(title + suffix, "s", target, True, ["mitmproxy"] * bool(suffix))
            yield row, partial(self.compare, measure=works.download(text), contenders=FOR_DOWNLOADS)
        for suffix, text, target in (("", "bytes", 1.2), (", that JSON", "json", 2)):
            row = Row(f"A download with 20 keys{suffix}, over our best case", "×", target)  # noqa: RUF001
            yield row, partial(self.alone, prepare=partial(agent_works.many_keys, text=text))

    def plan_agents(self) -> Iterator[tuple[Row, Callable[[Row], None]]]:
        metering: dict[str, Contender] = {
            OURS: agent_works.with_everything,
            OTHER_BUILD: partial(agent_works.with_everything, build=self.options.against),
        }
        turn = partial(self.compare, measure=agent_works.TURN, contenders=CONTENDERS | metering)
        yield Row("CPU for a metered turn", "µs", 1.0, True, ["mitmproxy"]), turn
        for title, unit, target, prepare in (
            ("Latency that a budget adds to a turn, p50", "ms", 2, agent_works.budget_delay),
            ("A new process's first byte, over a direct call's", "×", 0.5, agent_works.first_byte),  # noqa: RUF001
            ("The same from 50 ms away, once it has to dial", "×", None, agent_works.early_dial),  # noqa: RUF001
            ("`agent` to its first instruction, over `cp -a`", "ms", 100, agent_works.agent_start),
        ):
            yield Row(title, unit, target), partial(self.alone, prepare=prepare)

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
    parser.add_argument("--within", type=float, default=5, help="the intervals' reach, in percent")
    parser.add_argument("--seconds", type=float, default=120, help="the most for one row")
    parser.add_argument("--counter", default="instructions", help="the event that perf counts")
    parser.add_argument("--without", action="append", default=[], choices=["nginx", "mitmproxy"])
    parser.add_argument("--against", type=Path, help="compare with that build of ours alone")
    parser.add_argument("--chart", type=Path, help="write an SVG of the ratios there")
    options = parser.parse_intermixed_args()
    end_in_order()

    rows = []
    with Stage(options.build) as stage:
        benchmark = Benchmark(stage, options)
        titles = heading(benchmark.names, benchmark.counter)
        print_cells(titles)
        print_cells(["---"] * len(titles))
        for row in benchmark.run():
            print_cells(row.cells(benchmark.names, bool(benchmark.counter)))
            rows.append(row)

    if options.chart:
        bars = [(row.title, row.judged, row.target) for row in rows if row.is_ratio and row.target]
        options.chart.write_text(draw(bars))


if __name__ == "__main__":
    main()
