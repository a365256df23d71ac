"""The commands that a summary suggests can be pasted into a shell."""

import shlex

from sitecrawl.config import Options
from sitecrawl.report.summary import summarize
from sitecrawl.report.totals import hints
from sitecrawl.store.plan import Plan


def test_a_quote_in_a_traps_url_stays_in_its_pattern(local):
    pattern = "//[^/]+/l'agenda;echo/[0-9]+$"
    [hint] = hints(local.site, Plan(traps=[pattern]), Options(), {}, [])
    assert shlex.split(hint.partition(": ")[2]) == ["--exclude", pattern]


def test_a_held_release_is_built_where_the_run_would_have_put_it(local):
    report = local.report() | {"release": {"urls": 1, "changed": False, "held": True}}
    summary = summarize(report, Options(site="shop", env="staging", out="my sites"))
    assert "sitecrawl build --site shop --env staging --out 'my sites'\n" in summary
