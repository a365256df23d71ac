"""A login belongs to a site, and a site file can take its secrets from variables."""

import json

import pytest

from sitecrawl.config import load_options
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
        ("example.com", True),  # but only over https
        ("https://example.com:8443", False),
        ("https://docs.example.com", False),
        ("https://example.com.other.example", False),
    ],
)
def test_the_environments_login_goes_to_its_own_site_only(url, is_sent):
    options = load_options({"url": url}, environ=BOUND)
    assert (bool(options.http_auth), bool(options.http_headers)) == (is_sent, is_sent)


@pytest.mark.parametrize("variable", LOGIN)
def test_a_login_in_the_environment_must_name_its_site(variable):
    with pytest.raises(
        UsageError, match=f"{variable} would go to every site.*export SITECRAWL_URL="
    ) as refusal:
        load_options({"url": "example.com"}, environ={variable: LOGIN[variable]})
    assert "hunter2" not in str(refusal.value)


def test_so_must_one_in_a_file_that_the_environment_names(site_file):
    environ = {"SITECRAWL_CONFIG": str(site_file(httpAuth="bob:2")["config"])}
    with pytest.raises(UsageError, match="httpAuth would go to every site"):
        load_options({"url": "example.com"}, environ=environ)
    environ["SITECRAWL_URL"] = "https://example.com"
    assert load_options({"url": "example.com"}, environ=environ).http_auth == "bob:2"
    assert load_options({"url": "other.example"}, environ=environ).http_auth is None


def test_a_files_login_stays_with_the_files_site(site_file):
    config = site_file(url="https://other.example", httpAuth="bob:2")
    options = load_options(config, environ=BOUND | {"SITECRAWL_LOGIN_HOSTS": "cdn.example.com"})
    assert (options.url, options.http_auth) == ("https://other.example/", "bob:2")
    assert (options.http_headers, options.login_hosts) == ({}, [])
    assert load_options(config | {"url": "https://third.example"}, environ={}).http_auth is None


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
