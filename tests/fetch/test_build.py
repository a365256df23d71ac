"""Rules in `_redirects` that name something other than a page of the site."""

import pytest

from sitecrawl.fetch.build import Build, Served

BASE = "https://example.com"


@pytest.mark.parametrize(
    ("rule", "served"),
    [
        ("https://example.com/* /new 301!", Served(301, location=f"{BASE}/new")),
        ("https://example.com.au/* /new 301!", Served(404)),
        ("https://*.example.com/* /new 301!", Served(404)),
        ("/old mailto:me@example.com 302", Served(302, location="mailto:me@example.com")),
    ],
)
def test_a_rule_binds_only_its_own_host_and_may_lead_anywhere(tmp_path, rule, served):
    (tmp_path / "_redirects").write_text(rule)
    assert Build(tmp_path, BASE).serve(f"{BASE}/old") == served
