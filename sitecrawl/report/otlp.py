"""Exports one run's spans and metrics through the OpenTelemetry SDK."""

import os
import threading
import time
import uuid
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from sitecrawl.report.telemetry import COUNTERS, HISTOGRAMS, RUN, RUN_SPAN, Timing, counts, is_exported
from sitecrawl.version import __version__

FLUSH_SECONDS = 10  # the longest that a collector which is down can hold up the exit
SPAN_QUEUE = 16_384  # a fast crawl overruns the SDK's 2,048 while one batch is on its way


class RunExporter:
    """Has providers of its own, so that a host project's global ones stay as they are."""

    def __init__(self, site: str, url: str, carrier: Mapping[str, str]) -> None:
        resource = _resource(site)
        self._traces, self._metrics = _tracer_provider(resource), _meter_provider(resource)
        self._tracer = self._traces.get_tracer("sitecrawl", __version__)
        meter = self._metrics.get_meter("sitecrawl", __version__)
        self._counters = {
            name: meter.create_counter(name, description=text) for name, text in COUNTERS.items()
        }
        self._histograms = {
            name: meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=bounds)
            for name, description, bounds in HISTOGRAMS
        }
        caller = TraceContextTextMapPropagator().extract(carrier, Context())
        self._run = self._tracer.start_span(
            RUN_SPAN, caller, attributes={"sitecrawl.site": site, "url.full": url}
        )
        self._context = set_span_in_context(self._run, caller)

    def add_timing(self, timing: Timing) -> None:
        span = self._tracer.start_span(
            timing.span, self._context, attributes=timing.attributes, start_time=timing.started_ns
        )
        if timing.error:
            span.set_status(StatusCode.ERROR, timing.error)
        span.end(timing.ended_ns)
        self._histograms[timing.histogram.name].record(timing.seconds)

    def add_report(self, report: Mapping[str, Any]) -> None:
        for name, count in counts(report).items():
            self._counters[name].add(count)
            self._run.set_attribute(f"sitecrawl.{name}", count)
        self._histograms[RUN.name].record(report["durationMs"] / 1000)
        self._run.set_attribute("sitecrawl.exit_code", report["exitCode"])
        if not report["success"]:
            self._run.set_status(StatusCode.ERROR, next(iter(report["errors"] or ()), report["message"]))

    def close(self) -> None:
        """End the run's span and send what is left. Blocks."""
        self._run.end()
        flushes = [
            threading.Thread(target=each.shutdown, daemon=True) for each in (self._traces, self._metrics)
        ]
        for flush in flushes:
            flush.start()
        deadline = time.monotonic() + FLUSH_SECONDS
        for flush in flushes:
            flush.join(max(deadline - time.monotonic(), 0))


def _resource(site: str) -> Resource:
    # Each process counts from zero, so each must be a series of its own.
    ours = {
        "service.name": "sitecrawl",
        "service.version": __version__,
        "service.instance.id": str(uuid.uuid4()),
        "sitecrawl.site": site,
    }
    return Resource.create(ours).merge(OTELResourceDetector().detect())


def _tracer_provider(resource: Resource) -> TracerProvider:
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    if is_exported("TRACES"):
        exporter = _exporters("TRACES", "trace_exporter").OTLPSpanExporter()
        queue: dict[str, Any] = {} if os.getenv("OTEL_BSP_MAX_QUEUE_SIZE") else {"max_queue_size": SPAN_QUEUE}
        provider.add_span_processor(BatchSpanProcessor(exporter, **queue))
    return provider


def _meter_provider(resource: Resource) -> MeterProvider:
    readers = []
    if is_exported("METRICS"):
        exporter = _exporters("METRICS", "metric_exporter").OTLPMetricExporter()
        readers.append(PeriodicExportingMetricReader(exporter))
    return MeterProvider(readers, resource, shutdown_on_exit=False)


def _exporters(signal: str, module: str) -> ModuleType:
    for_all_signals = os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL", "")
    protocol = os.getenv(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or for_all_signals
    transport = "grpc" if protocol.strip().lower() == "grpc" else "http"
    return import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}")
