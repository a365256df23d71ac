"""A summary names the true cause, and the commands that it suggests can be pasted into a shell."""

import shlex

from sitecrawl.config import Options
from sitecrawl.report.summary import summarize
from sitecrawl.report.totals import hints
from sitecrawl.store.plan import Plan


def test_a_quote_in_a_traps_url_stays_in_its_pattern(local):
    pattern = "//[^/]+/l'agenda;echo/[0-9]+$"
    [hint] = hints(local.site, local.run, Plan(follows_links=True, traps=[pattern]), Options(), {}, [])
    assert shlex.split(hint.partition(": ")[2]) == ["--exclude", pattern]


def test_a_held_release_is_built_where_the_run_would_have_put_it(local):
    report = local.report() | {"release": {"urls": 1, "changed": False, "held": True}}
    summary = summarize(report, Options(site="shop", env="staging", out="my sites"))
    assert "sitecrawl build --site shop --env staging --out 'my sites'\n" in summary


def test_the_option_that_names_the_finding_is_blamed(local):
    local.listing("/old", "not_found")
    for gate in ("hold_on", "fail_on"):
        options = {gate: ["broken"], "dry_run": True}
        assert f"findings named in {gate}" in summarize(local.report(**options), Options(site="a", **options))


def test_a_private_site_is_called_so(local):
    assert "  private " not in summarize(local.report(), Options(site="a"))
    local.site.make_private()
    assert "  private   the site has been crawled with a login" in summarize(
        local.report(), Options(site="a")
    )


def test_a_finding_that_fails_the_run_is_spelt_out(local):
    local.listing("/old", "not_found", detail="HTTP 404")
    local.listing("/draft", "noindex")
    summary = summarize(local.report(fail_on="broken"), Options(site="a", fail_on="broken"))
    assert summary.count("to mend") == 1
    assert "  to mend   broken: https://example.com/old: HTTP 404\n" in summary


def test_a_gate_on_lost_urls_says_when_it_has_nothing_to_compare_with(local):
    options = {"check_links": True, "fail_on": "lost_url"}
    assert "no earlier run" in local.report(**options)["hints"][0]
    local.next_run()
    assert not local.report(**options)["hints"]


def test_a_crawl_that_ends_at_its_start_page_says_what_may_help(local):
    for reason, remedy in (("stored", "Chromium"), ("login_wall", "the option login")):
        [hint] = hints(local.site, local.run, Plan(follows_links=True), Options(), {reason: 1}, [])
        assert remedy in hint
