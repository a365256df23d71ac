import re
from pathlib import Path

import pytest

from sitecrawl import outcomes
from sitecrawl.audit.catalogue import KINDS, SEVERITIES, check_codes, check_options, with_needed_checks
from sitecrawl.audit.checks import audit_run
from sitecrawl.audit.findings import FindingRow
from sitecrawl.config import Options, load_options
from sitecrawl.errors import UsageError
from sitecrawl.report.totals import Ending
from sitecrawl.sitemaps import REPAIRS
from sitecrawl.store import Answer, State
from tests.report.filled import HOME, at


def test_a_healthy_site_has_no_findings(filled):
    filled.page("/", links=at("/a"), canonicals=[at("/")], listing={"lastmod": "2024-01-01"})
    filled.page("/a", "unchanged", links=at("/"))
    filled.page("/a.pdf", "not_text", answer=Answer.FILE, state=State.FILE)
    filled.listing("/excluded", "pattern")
    filled.listing("/capped", "")
    assert filled.found() == {}


def test_outcomes_become_findings_worst_first(filled):
    for reason in ("noindex", "robots_txt", "timeout", "not_found", "soft_404", "http_error", "challenge"):
        filled.listing(f"/{reason}", reason)
    filled.listing("ftp://example.com/a", "scheme")
    filled.listing("http://localhost/a", "host")
    filled.listing("/canonical-target", "not_found", sitemap="")
    assert list(filled.found().items()) == [
        ("broken", ["/not_found", "/soft_404", "/http_error"]),
        ("unreachable", ["/timeout"]),
        ("forbidden", ["/robots_txt"]),
        ("noindex", ["/noindex"]),
        ("invalid_url", ["ftp://example.com/a"]),
        ("unreadable", ["/challenge"]),
        ("foreign_host", ["http://localhost/a"]),
    ]
    assert "foreign_host" not in filled.found(allowed_hosts=["example.com"])


def test_every_failure_is_counted_in_a_finding(local):
    reasons = [reason for reason in outcomes.GONE + outcomes.FAILED if reason != "interrupted"]
    reasons.remove("temporary_redirect")  # which is found by its redirects
    for reason in reasons:
        local.listing(f"/{reason}", reason)
    assert sum(finding["count"] for finding in local.findings().values()) == len(reasons)


def test_counts_are_exact_and_examples_are_few(filled):
    filled.listings([f"/{number}" for number in range(700)], "not_found")
    filled.listing("/z", "noindex")
    findings = filled.findings()
    assert (findings["broken"]["count"], len(findings["broken"]["examples"])) == (700, 20)
    assert findings["noindex"]["examples"] == [{"url": at("/z"), "detail": "marked noindex"}]


def test_a_redirect_is_a_finding_whatever_its_outcome(filled):
    for reason in ("duplicate", "not_found", "redirected"):
        filled.page(f"/{reason}", reason, answer=Answer.REDIRECT, state=State.ALIAS, target=at("/new"))
    out = {"answer": Answer.NONE, "state": State.OUT}
    filled.page("/away", "host", {"redirects": [[301, "https://example.org/"]]}, **out)
    filled.page("/dropped", "pattern", {"detail": "dropped by a pipeline"}, **out)
    filled.page("/unlisted", listing={"sitemap": ""}, answer=Answer.REDIRECT, state=State.ALIAS)
    assert filled.found() == {
        "broken": ["/not_found"],
        "redirected": ["/duplicate", "/not_found", "/redirected", "/away"],
    }


def test_canonicals_and_duplicates(filled):
    alias = {"state": State.ALIAS, "alias_of": at("/a")}
    filled.page("/a")
    filled.page("/copy", "duplicate", **alias)
    filled.page("/print", "duplicate", canonical=at("/a"), **alias)
    faults = ("conflict", "loop", "broken", "suspect", "foreign")
    for fault in faults:
        canonical = {"suspect": at("/a"), "foreign": "https://example.org/a"}.get(fault, "")
        filled.page(f"/{fault}", canonical_fault=fault, canonical=canonical, canonicals=[at("/x")])
    expected = {f"canonical_{fault}": [f"/{fault}"] for fault in faults}
    assert filled.found() == expected | {"duplicate": ["/copy"], "non_canonical": ["/print"]}


def test_public_base_url_hides_no_canonical_of_the_site_itself(local):
    local.page("/a", "canonicalized", state=State.ALIAS, canonical=at("/b"))
    assert local.found(public_base_url=HOME) == {"non_canonical": ["/a"]}


def test_untruthful_dates(filled):
    filled.page("/moved", listing={"lastmod": "2024-01-02"}, lastmod_fault="moved")
    filled.page("/unmoved", listing={"lastmod": "2024-01-01"}, lastmod_fault="unmoved")
    filled.page("/future", listing={"lastmod": "2999-01-01"}, lastmod_fault="moved")
    filled.page("/undated-now", lastmod_fault="moved")
    assert filled.found() == {"lastmod_untruthful": ["/moved", "/unmoved", "/future"]}
    assert filled.findings()["lastmod_untruthful"]["count"] == 3


def test_faults_of_sitemap_files(local):
    once = {"count": 1, "example": "x"}
    local.sitemap("/down.xml", status="failed", reason="http_error")
    local.sitemap("/cut.xml", status="partial", reason="cut_off", entries=3)
    local.sitemap("/huge.xml", status="failed", reason="too_large")
    local.sitemap("/long.xml", entries=50_001, repairs={"too_many_entries": once})
    local.sitemap("/index.xml", kind="index", entries=2, repairs={"sitemap_cycle": once})
    local.sitemap("/html.xml", kind="", status="skipped", reason="not_a_sitemap")
    local.sitemap("/again.xml", kind="", status="skipped", reason="repeated")
    local.sitemap("/empty.xml")
    assert local.found() == {
        "sitemap_failed": ["/down.xml", "/cut.xml"],
        "sitemap_oversized": ["/huge.xml", "/long.xml"],
        "sitemap_cycle": ["/index.xml"],
        "not_a_sitemap": ["/html.xml"],
        "sitemap_empty": ["/empty.xml"],
    }


def test_every_repair_is_shown_with_its_remedy(local):
    codes = sorted(REPAIRS.keys() - {"too_many_entries"})
    for number, code in enumerate([codes[0]] * 30 + codes):
        local.sitemap(f"/{number}.xml", entries=1, repairs={code: {"count": 2, "example": "x"}})
    finding = local.findings()["sitemap_malformed"]
    details = {example["detail"] for example in finding["examples"]}
    assert details == {f"{code}: {' '.join(REPAIRS[code])} Seen 2 times: x" for code in codes}
    assert finding["count"] == 30 + len(codes)


def test_every_release_warning_is_shown_once(filled):
    filled.page("/a", canonical_fault="foreign", canonical="https://example.org/a")
    warnings = (
        ("canonical_other_origin", at("/a"), "left out"),
        ("canonical_other_origin", "/declared", "left out"),
        ("robots_blocks_sitemap", at("/b"), "forbidden"),
        ("empty_release", "", "empty"),
        ("url_too_long", "/c", "long"),
        ("unheard_of", "/d", "new"),
    )
    findings = audit_run(filled.site, filled.run, filled.plan, Options(url=HOME), warnings)
    assert filled.found(Ending(findings=findings)) == {
        "robots_blocks_sitemap": ["/b"],
        "empty_release": [""],
        "canonical_foreign": ["/a", "/declared"],
        "url_too_long": ["/c"],
        "release_warning": ["/d"],
    }


def test_a_page_that_is_only_linked_is_reported_when_its_canonical_keeps_it_out_of_the_release(local):
    local.linked("/a", canonical_fault="foreign", canonical="https://example.org/a")
    warnings = [("canonical_other_origin", at("/a"), "left out")]
    findings = audit_run(local.site, local.run, local.plan, Options(url=HOME), warnings)
    assert local.found(Ending(findings=findings)) == {"canonical_foreign": ["/a"]}


def test_an_unfinished_run_is_audited_only_for_its_sitemaps(local):
    local.listing("/old", "not_found")
    local.sitemap("/down.xml", status="failed", reason="timeout")
    local.run.settled = False
    assert local.found() == {"sitemap_failed": ["/down.xml"]}


@pytest.mark.parametrize(
    ("fail_on", "exit_code"),
    [
        ("non_canonical", 5),
        ("Non-Canonical", 5),
        ("broken", 0),
        ("broken, NON_CANONICAL", 5),
        ("error", 0),
        ("Warning", 5),
        ("notice", 5),
        ("ANY", 5),
    ],
)
def test_fail_on(local, fail_on, exit_code):
    local.page("/a", "canonicalized", state=State.ALIAS, canonical=at("/b"))
    check_codes([word.strip() for word in fail_on.split(",")])
    assert local.report(fail_on=fail_on)["exitCode"] == exit_code


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({"fail_on": "broken, Lost-URL"}, {"check_links": True}),
        ({"hold_on": "missing_title"}, {"audit": "seo"}),
        ({"fail_on": "broken_outside_link"}, {"check_links": True, "check_outside_links": True}),
        ({"fail_on": "broken_link", "follow_links": True}, {}),
        ({"fail_on": "any, warning"}, {}),
    ],
)
def test_a_gate_switches_on_the_check_that_it_names(given, added):
    assert with_needed_checks(Options(**given)) == Options(**given, **added)


def test_an_unknown_code_suggests_the_nearest():
    with pytest.raises(UsageError, match=r"unknown finding redirect; did you mean redirected\?"):
        check_codes(["broken", "redirect"])
    with pytest.raises(UsageError, match="choose from any, broken, "):
        check_codes(["qqq"])


def test_the_manual_lists_the_findings_in_their_order():
    manual = (Path(__file__).parents[2] / "docs" / "audit.md").read_text()
    listed = re.findall(rf"^\| `(\w+)` \| ({'|'.join(SEVERITIES)}) \|", manual, re.MULTILINE)
    assert listed == [(code, kind.severity) for code, kind in KINDS.items()]
    assert listed == sorted(listed, key=lambda row: SEVERITIES.index(row[1]))


def test_the_store_holds_every_row_and_follows_the_site(filled, monkeypatch):
    paths = [f"/{number:03}" for number in range(700)]
    filled.listings(paths, "not_found", detail="HTTP 404")
    filled.listing("/draft", "noindex")
    assert filled.rows("broken") == [(path, "HTTP 404") for path in paths]

    table, written = type(filled.site.table(FindingRow)), []
    put = table.put
    monkeypatch.setattr(table, "put", lambda self, rows: (written.extend(rows), put(self, rows)))
    filled.report()
    assert not [row for row in written if isinstance(row, FindingRow)]

    filled.site.listings.delete(url=[at(path) for path in ["/draft", *paths[5:]]])
    assert filled.rows("broken") == [(path, "HTTP 404") for path in paths[:5]]
    assert filled.site.table(FindingRow).tally("code") == {"broken": 5}


@pytest.mark.parametrize(
    "written",
    [
        "[broken /old/, broken /café, Noindex]",
        "{broken: [/old/, /café], noindex: '*'}",
        "broken /old/, broken /caf*, noindex",
    ],
)
def test_a_site_file_ignores_findings_by_code_and_pattern(local, tmp_path, written):
    (tmp_path / "site.yaml").write_text(f"spec:\n  crawl:\n    ignoreFindings: {written}\n", "utf-8")
    ignored = load_options({"config": tmp_path / "site.yaml"}).ignore_findings
    local.listings(["/old/a", "/caf%C3%A9"], "not_found")
    local.listing("/draft", "noindex")
    assert local.report(ignore_findings=ignored, fail_on="any")["exitCode"] == 0
    local.listing("/new", "not_found")
    local.listing("/old/b", "robots_txt")
    assert local.found(ignore_findings=ignored) == {"broken": ["/new"], "forbidden": ["/old/b"]}
    assert local.report(ignore_findings=ignored, fail_on="broken")["exitCode"] == 5


def test_a_link_is_ignored_by_its_page_or_its_target_and_a_severity_stands_alone(local):
    local.listings(["/x", "/y"], "not_found")
    for path in ("/a", "/b"):
        local.page(path, links=f"{HOME}/x\n{HOME}/y\n{HOME}/unlisted")
    options = {"check_links": True, "ignore_findings": "broken_link /a, broken_link /x, notice"}
    assert local.found(**options) == {"broken": ["/x", "/y"], "broken_link": ["/b"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold_on": "brokn"}, "hold_on: unknown finding brokn"),
        ({"ignore_findings": "/old/"}, "ignore_findings: unknown finding /old/"),
        ({"ignore_findings": "broken (old"}, "not a valid regular expression"),
        ({"ignore_findings": {"broken": None}}, "give each code a URL pattern"),
    ],
)
def test_bad_words_are_usage_errors(options, message):
    with pytest.raises(UsageError, match=message):
        check_options(load_options(options))
