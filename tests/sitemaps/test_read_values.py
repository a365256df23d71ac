import pytest

from sitecrawl.sitemaps import Entry
from tests.sitemaps.samples import A, Read, url, urlset

DAY, MOMENT = "2024-01-31", "2024-01-31T09:30:00Z"


def read_field(name, written):
    read = Read(urlset(url(A, f"<{name}>{written}</{name}>")))
    assert (read.locs, read.complete) == ([A], True)
    return getattr(read.entries[0], name), " ".join(read.codes)


@pytest.mark.parametrize(
    ("written", "lastmod"),
    [
        (f"\n {DAY} ", DAY),
        ("2024-02", "2024-02-01"),
        ("2024-01-31T09:30Z", MOMENT),
        ("2024-01-31T09:30:00.999+00:00", MOMENT),
        ("2024-01-31T15:00:00+05:30", MOMENT),
        ("2024-01-30T23:45:00-09:45", MOMENT),
        ("2024-01-31T09:00:00-00:30", MOMENT),
        ("", None),
    ],
)
def test_w3c_dates(written, lastmod):
    assert read_field("lastmod", written) == (lastmod, "")


@pytest.mark.parametrize(
    "written",
    [
        *("2024/01/31", "2024.1.31", "20240131", "31/01/2024", "1/31/2024", "31.01.2024", "2024-01-31+02:00"),
        *("January 31st, 2024", "31-Jan-24", "Wednesday, 31 January 2024", "2024年1月31日"),
    ],
)
def test_other_spellings_of_a_day(written):
    assert read_field("lastmod", written) == (DAY, "date_format")


@pytest.mark.parametrize(
    "written",
    [
        *("2024-01-31 09:30:00", "2024-01-31T09:30:00", "2024-01-31t09:30:00z", "2024-01-31 10:30:00 +0100"),
        *("2024-01-31T10:30:00+01", "20240131T093000Z", "1706693400", "1706693400000", "1/31/2024 9:30 AM"),
        *("Wed, 31 Jan 2024 04:30:00 EST", "Wed Jan 31 09:30:00 UTC 2024", "2024-01-31T09:30:00+00:00Z"),
        *(
            "Wed Jan 31 2024 10:30:00 GMT+0100 (Central European Time)",
            "2024-01-31T10:30+01:00[Europe/Paris]",
        ),
        *("2024-01-31CET10:30:00+01:00", "2024-01-31T09:30:00,5"),
    ],
)
def test_other_spellings_of_a_moment(written):
    assert read_field("lastmod", written) == (MOMENT, "date_format")


@pytest.mark.parametrize(
    "written", ["01/02/2024", "01-02-2024", "12/11/10", "03,02,2024", "31 Jan 2024 09:30 IST"]
)
def test_ambiguous_dates_are_not_guessed(written):
    assert read_field("lastmod", written) == (None, "ambiguous_date")


@pytest.mark.parametrize(
    "written",
    [
        "yesterday",
        "31 January",
        "09:30",
        "240131",
        "2024-01-31T09:30:00 01:00",
        "0000-00-00",
        "0001-01-01T00:00:00",
        "2023-02-29",
        "2024-13-01",
        "2024-01-31T25:00:00Z",
        "9" * 5000,
    ],
    ids=lambda written: written[:20],
)
def test_an_invalid_date_keeps_the_url(written):
    assert read_field("lastmod", written) == (None, "invalid_date")


@pytest.mark.parametrize(
    ("written", "priority", "code"),
    [
        *[(text, float(text), "") for text in ("0", "1", " .5 ", "0.6400", "1.0E-1")],
        *[(text, 0.8, "priority_format") for text in ("0,8", "80%")],
        *[(text, None, "invalid_priority") for text in ("high", "1.1", "-0.5", "NaN", "inf")],
    ],
)
def test_priorities(written, priority, code):
    assert read_field("priority", written) == (priority, code)


@pytest.mark.parametrize(
    ("written", "changefreq", "code"),
    [(" never\n", "never", ""), ("Daily", "daily", "changefreq_case"), ("often", None, "invalid_changefreq")],
)
def test_change_frequencies(written, changefreq, code):
    assert read_field("changefreq", written) == (changefreq, code)


@pytest.mark.parametrize(
    "loc",
    ["ftp://example.com/a", "file:///a", "mailto:a@example.com", "https://a b/", "http://", "not a url"],
)
def test_an_unusable_location_is_kept_as_written(loc):
    read = Read(urlset(url(loc)))
    assert (read.entries, read.codes, read.complete) == (
        [Entry(loc, valid=False)],
        {"invalid_location"},
        True,
    )


def test_a_local_file_has_no_base_for_relative_locations():
    assert Read(urlset(url("/a"), url(A)), "file:///maps/sitemap.xml").entries == [
        Entry("/a", valid=False),
        Entry(A),
    ]


def test_long_locations_are_yielded_and_enormous_ones_cut():
    read = Read(urlset(url(A + "a" * 3000), url(A + "a" * 500_000)))
    assert [len(loc) for loc in read.locs] == [len(A) + 3000, 8192]
    assert read.codes == {"long_location"}
