"""Which entries deserve to be fetched first."""

from datetime import datetime

from sitecrawl.sitemaps.entry import FREQUENCIES, Entry

_MISSING = 0.5
_SECONDS_A_DAY = 86_400


def score(entry: Entry, *, now: float, half_life_days: float, frequency_weight: float) -> float:
    """From 0 to 1: priority × (w × frequency + (1 − w) × recency). `now` is a Unix time."""  # noqa: RUF002
    recency = _MISSING
    if lastmod := entry.lastmod:
        changed = datetime.fromisoformat(lastmod if "T" in lastmod else lastmod + "T00:00:00Z").timestamp()
        # A date in the future counts as now: a wrong clock must not lift a page above all others.
        recency = 0.5 ** ((now - changed) / _SECONDS_A_DAY / half_life_days) if changed < now else 1.0
    frequency = FREQUENCIES.get(entry.changefreq or "", _MISSING)
    priority = _MISSING if entry.priority is None else entry.priority
    return priority * (frequency_weight * frequency + (1 - frequency_weight) * recency)
