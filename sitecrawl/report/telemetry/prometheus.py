"""Sums the measurements of many runs, and writes them in Prometheus's text format."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from sitecrawl.report.telemetry import COUNTERS, HISTOGRAMS, RUN, counts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BOUNDS = {histogram.name: histogram.bounds for histogram in HISTOGRAMS}


class Metrics:
    def __init__(self) -> None:
        self._counters = dict.fromkeys(COUNTERS, 0)
        self._buckets = {name: [0] * (len(bounds) + 1) for name, bounds in BOUNDS.items()}
        self._sums = dict.fromkeys(BOUNDS, 0.0)

    def observe(self, histogram: str, seconds: float) -> None:
        self._buckets[histogram][bisect_left(BOUNDS[histogram], seconds)] += 1
        self._sums[histogram] += seconds

    def add_run(self, report: Mapping[str, Any]) -> None:
        for name, count in counts(report).items():
            self._counters[name] += count
        self.observe(RUN.name, report["durationMs"] / 1000)

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        for name, description in COUNTERS.items():
            yield from (f"# HELP {name} {description}", f"# TYPE {name} counter")
            yield f"{name} {self._counters[name]}"
        for histogram in HISTOGRAMS:
            name = histogram.name
            yield from (f"# HELP {name} {histogram.description}", f"# TYPE {name} histogram")
            bounds = (*histogram.bounds, "+Inf")
            for bound, count in zip(bounds, accumulate(self._buckets[name]), strict=True):
                yield f'{name}_bucket{{le="{bound}"}} {count}'
            yield f"{name}_sum {self._sums[name]}"
            yield f"{name}_count {sum(self._buckets[name])}"
