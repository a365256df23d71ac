"""What a run measures, under the names that OTLP, `/metrics` and Scrapy's stats share."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

RUN_SPAN = "Workflow.SitemapIngestion"
TRACE_HEADERS = ("traceparent", "tracestate")
METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

COUNTERS = {
    "sitemaps_fetched_total": "Sitemap files that were read.",
    "sitemap_urls_discovered_total": "Distinct listed page URLs.",
    "sitemap_urls_ingested_total": "Listed URLs that were stored or confirmed unchanged.",
    "sitemap_url_failures_total": "Listed URLs that failed.",
}


class Histogram(NamedTuple):
    name: str
    description: str
    bounds: tuple[float, ...] = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


FETCH = Histogram("sitemap_fetch_duration_seconds", "The download of one sitemap file.")
PAGE = Histogram("sitemap_page_duration_seconds", "One page, from its first request to its outcome.")
RUN = Histogram(
    "sitemap_run_duration_seconds", "One run.", (1, 2.5, 5, 15, 30, 60, 150, 300, 900, 3600, 14_400, 86_400)
)
HISTOGRAMS = (FETCH, PAGE, RUN)


@dataclass(frozen=True)
class Timing:
    """A timed part of a run: one span, and one value for a histogram."""

    span: str
    histogram: Histogram
    started_ns: int
    ended_ns: int
    attributes: dict[str, str | int]
    error: str

    @property
    def seconds(self) -> float:
        return max(self.ended_ns - self.started_ns, 0) / 1e9


def counts(report: Mapping[str, Any]) -> dict[str, int]:
    """What a run adds to the counters. They come from its report, as the settlement can change outcomes."""
    fetched = sum(file["status"] in ("ok", "partial") for file in report["sitemaps"])
    totals = (fetched, report["totalDiscovered"], report["totalIngested"], report["totalFailed"])
    return dict(zip(COUNTERS, totals, strict=True))


def is_exported(signal: str) -> bool:
    """Whether the standard variables ask for "TRACES" or "METRICS" to go out by OTLP."""
    if os.getenv("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    if exporters := os.getenv(f"OTEL_{signal}_EXPORTER"):
        return "otlp" in (name.strip() for name in exporters.lower().split(","))
    return bool(
        os.getenv(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    )


class Metrics:
    """The sums over a server's runs, for Prometheus."""

    def __init__(self) -> None:
        import prometheus_client as prometheus  # of the `api` extra

        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = prometheus.CollectorRegistry()
        self._counters = {
            name: prometheus.Counter(name, COUNTERS[name], registry=registry) for name in COUNTERS
        }
        self._histograms = {
            name: prometheus.Histogram(name, description, buckets=bounds, registry=registry)
            for name, description, bounds in HISTOGRAMS
        }
        self.text = partial(prometheus.generate_latest, registry)

    def observe(self, histogram: str, seconds: float) -> None:
        self._histograms[histogram].observe(seconds)

    def add_run(self, report: Mapping[str, Any]) -> None:
        for name, count in counts(report).items():
            self._counters[name].inc(count)
        self.observe(RUN.name, report["durationMs"] / 1000)
