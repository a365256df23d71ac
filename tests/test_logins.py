"""A login belongs to a site, and a site file can take its secrets from variables."""

import json

import pytest

from sitecrawl.config import load_options
from sitecrawl.config.logins import login_warning
from sitecrawl.errors import UsageError

LOGIN = {"SITECRAWL_HTTP_AUTH": "ann:hunter2", "SITECRAWL_HTTP_HEADERS": "X-Key: hunter2"}
BOUND = LOGIN | {"SITECRAWL_URL": "https://example.com/sitemap.xml"}


@pytest.fixture
def site_file(tmp_path):
    def write(**spec):
        (tmp_path / "site.json").write_text(json.dumps({"spec": spec}))
        return {"config": tmp_path / "site.json"}

    return write


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [
        (None, True),
        ("HTTPS://WWW.example.com:443/docs/", True),
        ("http://example.com", False),
        ("example.com", False),  # it may turn out to be http
        ("https://example.com:8443", False),
        ("https://docs.example.com", False),
        ("https://example.com.other.example", False),
    ],
)
def test_the_environments_login_goes_to_its_own_site_only(url, is_sent):
    options = load_options({"url": url}, environ=BOUND)
    assert (bool(options.http_auth), bool(options.http_headers)) == (is_sent, is_sent)
    assert bool(login_warning(options, shared_machine=True, environ=BOUND)) is not is_sent


def test_a_login_that_is_bound_to_no_site_is_sent_and_on_a_shared_machine_warned_of():
    options = load_options({"url": "example.com"}, environ=LOGIN)
    assert options.http_auth == "ann:hunter2"
    assert login_warning(options, shared_machine=False, environ=LOGIN) == ""
    warning = login_warning(options, shared_machine=True, environ=LOGIN)
    assert "SITECRAWL_HTTP_AUTH and SITECRAWL_HTTP_HEADERS" in warning
    assert "hunter2" not in warning


def test_a_files_login_follows_an_argument_but_not_the_environments_url(site_file):
    config = site_file(url="https://other.example", httpAuth="bob:2")
    assert load_options(config, environ={"SITECRAWL_URL": "https://example.com"}).http_auth is None
    assert load_options(config | {"url": "https://staging.example"}, environ=BOUND).http_auth == "bob:2"


def test_allowing_another_host_does_not_give_it_the_environments_login(website, other_website, crawl):
    website.publish(["/a"])
    other_website.publish(["/b"])
    website.sitemap(["/a", other_website.url("/b")])
    env = LOGIN | {"SITECRAWL_URL": website.origin}

    assert crawl(env=env, allowed_hosts=f"{website.host},{other_website.host}")["totalIngested"] == 2

    assert all({"Authorization", "X-Key"} <= hit.headers.keys() for hit in website.hits)
    assert not any({"Authorization", "X-Key"} & hit.headers.keys() for hit in other_website.hits)


def test_only_secrets_take_variables(site_file):
    config = site_file(
        url="https://ann:${PASSWORD}@example.com",
        httpHeaders={"Authorization": "Bearer ${TOKEN}", "X-Plain": "$${TOKEN} $5"},
        searchUrl="postgresql://ann:${TOKEN}@db/docs",
        userAgent="${TOKEN}",
    )
    options = load_options(config, environ={"PASSWORD": "a/b@${TOKEN}", "TOKEN": "hunter2"})
    assert (options.url, options.http_auth) == ("https://example.com/", "ann:a/b@${TOKEN}")
    assert options.http_headers == {"Authorization": "Bearer hunter2", "X-Plain": "${TOKEN} $5"}
    assert (options.search_url, options.user_agent) == ("postgresql://ann:hunter2@db/docs", "${TOKEN}")
    assert load_options({"http_auth": "ann:${TOKEN}"}, environ={"TOKEN": "x"}).http_auth == "ann:${TOKEN}"


def test_a_variable_must_be_set_if_its_secret_is_needed(site_file):
    config = site_file(httpAuth="${LOGIN}")
    with pytest.raises(UsageError, match=r"spec\.httpAuth: the variable LOGIN is not set"):
        load_options(config, environ={"LOGIN": ""})
    assert load_options(config | {"http_auth": "bob:2"}, environ={}).http_auth == "bob:2"
    assert load_options(config, environ={}, unneeded=["http_auth"]).http_auth is None
