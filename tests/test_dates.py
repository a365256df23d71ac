import time

import pytest

from sitecrawl.dates import seconds_until

A_MINUTE_BEFORE = 1_793_954_917  # 2026-11-06 08:48:37 UTC


@pytest.fixture
def far_from_greenwich(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        patch.setattr(time, "time", lambda: A_MINUTE_BEFORE)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("far_from_greenwich")
@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("Fri, 06 Nov 2026 08:49:37 GMT", 60),
        ("Friday, 06-Nov-26 08:49:37 GMT", 60),
        (b"Fri Nov  6 08:49:37 2026", 60),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 0),
        (b" 120 ", 120),
        ("1.5", 1.5),
        *((junk, None) for junk in (None, "", "-1", "nan", "soon", b"\xff", "²")),
    ],
)
def test_retry_after(header, seconds):
    assert seconds_until(header) == seconds
