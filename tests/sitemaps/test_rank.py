from datetime import UTC, datetime

import pytest

from sitecrawl.sitemaps import Entry, score

NOW = datetime(2024, 3, 1, tzinfo=UTC).timestamp()


def rank(weight=0.75, half_life=30, **fields):
    return score(
        Entry("https://example.com/", **fields), now=NOW, half_life_days=half_life, frequency_weight=weight
    )


def test_anything_missing_counts_as_a_half():
    assert rank() == 0.25


def test_the_formula():
    assert rank(priority=0.8, changefreq="always", lastmod="2024-01-31") == pytest.approx(
        0.8 * (0.75 + 0.25 / 2)
    )
    assert rank(priority=0.0, changefreq="always") == 0


def test_frequency_falls_from_always_to_never():
    names = ["always", "hourly", "daily", "weekly", "monthly", "yearly", "never"]
    scores = [rank(weight=1, priority=1, changefreq=name) for name in names]
    assert scores == sorted(set(scores), reverse=True)
    assert (scores[0], scores[-1]) == (1, 0)


@pytest.mark.parametrize(
    ("lastmod", "recency"),
    [("2024-02-29T12:00:00Z", 0.5), ("2024-02-29", 0.25), ("2999-01-01", 1), ("1000-01-01", 0)],
)
def test_recency_halves_with_each_half_life(lastmod, recency):
    assert rank(weight=0, half_life=0.5, priority=1, lastmod=lastmod) == recency
