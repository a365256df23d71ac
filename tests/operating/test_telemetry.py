import re

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from sitecrawl.report.telemetry import is_exported
from tests.service.api import Api
from tests.website import Reply, html, redirect

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE}-{CALLER}-01"


def spans_of(receiver):
    batches = map(ExportTraceServiceRequest.FromString, receiver.bodies("/v1/traces"))
    return [s for b in batches for r in b.resource_spans for scope in r.scope_spans for s in scope.spans]


def metrics_of(receiver):
    """Each counter's value, and each histogram's count."""
    (resource,) = ExportMetricsServiceRequest.FromString(receiver.bodies("/v1/metrics")[-1]).resource_metrics
    return {
        each.name: each.sum.data_points[0].as_int
        if each.HasField("sum")
        else each.histogram.data_points[0].count
        for scope in resource.scope_metrics
        for each in scope.metrics
    }


@pytest.mark.parametrize("way", ["command", "api"])
def test_spans_continue_the_callers_trace_and_counters_equal_the_report(
    way, website, crawl, receiver, tmp_path
):
    website.index(["/moved.xml", "/lost.xml"])
    website["/moved.xml"] = redirect("/pages.xml")
    website.publish(["/a", "/copy", "/slow", "/gone", "/private"], "/pages.xml")
    website.routes |= {"/copy": website.routes["/a"], "/gone": Reply(status=404)}
    website["/slow"] = Reply(html("Slow"), delay=0.2)
    website.robots("User-agent: *\nDisallow: /private")
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.origin, "OTEL_EXPORTER_OTLP_HEADERS": "x-team=web"}

    if way == "api":
        with Api(tmp_path, env=env) as api:
            report = api.ingest(website, {"traceparent": TRACEPARENT}).json()
            shown = api.metrics()
    else:
        report = crawl(expect=3, env=env | {"TRACEPARENT": TRACEPARENT}, settings=["LOG_LEVEL=INFO"])
        shown = {name: int(value) for name, value in re.findall(r"'(\w+_total)': (\d+)", crawl.last.stderr)}

    spans = spans_of(receiver)
    (run,) = (span for span in spans if span.name == "Workflow.SitemapIngestion")
    steps = {website.path(span.attributes[0].value.string_value): span for span in spans if span is not run}
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert (run.parent_span_id.hex(), run.status.code) == (CALLER, run.status.STATUS_CODE_ERROR)
    assert {path: span.name for path, span in steps.items()} == {
        **dict.fromkeys(["/sitemap.xml", "/moved.xml", "/lost.xml"], "Sitemap.Fetch"),
        **dict.fromkeys(["/a", "/copy", "/slow", "/gone"], "Sitemap.ProcessUrl"),
    }
    assert {path for path, span in steps.items() if span.status.code} == {"/lost.xml", "/gone"}
    for span in steps.values():
        assert span.parent_span_id == run.span_id
        assert (
            run.start_time_unix_nano
            < span.start_time_unix_nano
            < span.end_time_unix_nano
            < run.end_time_unix_nano
        )
    assert steps["/slow"].end_time_unix_nano - steps["/slow"].start_time_unix_nano >= 0.2e9

    assert (report["totalDiscovered"], report["totalIngested"], report["totalFailed"]) == (5, 2, 1)
    counters = {
        "sitemaps_fetched_total": 2,
        "sitemap_urls_discovered_total": 5,
        "sitemap_urls_ingested_total": 2,
        "sitemap_url_failures_total": 1,
    }
    assert metrics_of(receiver) == counters | {
        "sitemap_fetch_duration_seconds": 3,
        "sitemap_page_duration_seconds": 4,
        "sitemap_run_duration_seconds": 1,
    }
    assert counters.items() <= shown.items()
    (sent,) = ExportMetricsServiceRequest.FromString(receiver.bodies("/v1/metrics")[-1]).resource_metrics
    assert {each.key: each.value.string_value for each in sent.resource.attributes}[
        "sitecrawl.site"
    ] == website.host
    assert {headers["x-team"] for _, headers, _ in receiver.posts} == {"web"}


def test_a_collector_that_refuses_does_not_fail_the_run(website, crawl, receiver):
    website.publish(["/a"])
    receiver.answer = lambda: 400

    assert crawl(env={"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.origin}/spans"})["success"]
    assert {path for path, _, _ in receiver.posts} == {"/spans"}


def test_when_off_opentelemetry_is_not_even_imported(website, crawl):
    website.publish(["/a"])

    crawl(env={"PYTHONPROFILEIMPORTTIME": "1"})

    packages = set(re.findall(r"(?m)^import time:.*\| +(\w+)", crawl.last.stderr))
    assert packages & {"scrapy", "opentelemetry"} == {"scrapy"}


@pytest.mark.parametrize(("name", "value"), [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none")])
def test_the_standard_switches_turn_it_off(monkeypatch, receiver, name, value):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.origin)
    assert is_exported("TRACES")
    monkeypatch.setenv(name, value)
    assert not is_exported("TRACES")
