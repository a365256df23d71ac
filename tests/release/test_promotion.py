import pytest

from sitecrawl import release
from sitecrawl.errors import ReleaseError
from sitecrawl.store import RunRecord

STAGING = "https://staging.test"
FORBID_ALL = "User-agent: *\nDisallow: /"


def stage(publisher, robots="", route="/a", **options):
    publisher.site.set_robots_txt(STAGING, robots)
    publisher.publish(STAGING + route, env="staging", **options)


def promote(publisher, **options):
    return release.promote(publisher.site, "staging", "production", **options)


@pytest.mark.parametrize(
    "robots", [FORBID_ALL, "user-agent: *\r\ndisallow: /*\r\nallow: /$", "User-agent: Googlebot\nDisallow: /"]
)
def test_a_crawled_ban_on_search_engines_needs_force_once(local, robots):
    local.publish(f"{STAGING}/a", env="production")
    stage(local, robots)
    with pytest.raises(ReleaseError, match=r"Disallow: / .* --force"):
        promote(local)
    assert promote(local, force=True)
    stage(local, robots, "/b")
    assert promote(local)


def test_a_new_environment_is_guarded_too(stored):
    stage(stored, FORBID_ALL)
    with pytest.raises(ReleaseError, match="Disallow: /"):
        promote(stored)


@pytest.mark.parametrize("robots", ["User-agent: *\nDisallow: /a", "User-agent: GPTBot\nDisallow: /"])
def test_other_rules_pass(local, robots):
    stage(local, robots)
    assert promote(local)


def test_a_declared_ban_passes_even_after_the_site_file_has_changed(local):
    stage(local, seo={"robots": {"groups": [{"disallow": "/"}]}})
    local.build(seo={}, env="preview")
    assert promote(local)


def test_a_release_from_a_run_that_failed_its_audit_warns(local, caplog):
    for number, code in enumerate([5, 0], 1):
        local.site.runs.put([RunRecord(number, report={"exitCode": code})])
        stage(local, route=f"/{number}")
        caplog.clear()
        assert promote(local)
        assert (f"run {number}, which exited 5" in caplog.text) == (code == 5)


def test_a_new_environment_is_said_to_be_new(local, caplog):
    stage(local)
    promote(local)
    assert caplog.messages == ["production is a new environment; until now example.com had: staging"]
    stage(local, route="/b")
    promote(local)
    assert len(caplog.messages) == 1
