"""The pool of extraction processes."""

import asyncio
import os
import time

import pytest

from sitecrawl.errors import FetchError
from sitecrawl.extractors import pool
from sitecrawl.extractors.job import Job


class Fatal:
    """Makes the worker that unpickles it die or hang."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def job(number, agent="sitecrawl"):
    return Job(
        f"<h1>Page {number}</h1><p>Text".encode(), "text/html", "https://example.com/", False, (), (), agent
    )


@pytest.mark.parametrize("fatal", [Fatal(os._exit, (1,)), Fatal(time.sleep, (60,))], ids=["dies", "hangs"])
def test_a_lost_worker_fails_only_its_page(monkeypatch, fatal):
    monkeypatch.setattr(pool, "INLINE_PAGES", 0)
    monkeypatch.setattr(pool, "DEADLINE_SECONDS", 2)

    async def extract_all():
        workers = pool.ExtractorPool()
        jobs = [job(number, fatal if number == 3 else "sitecrawl") for number in range(12)]
        results = await asyncio.gather(*map(workers.run, jobs), return_exceptions=True)
        await workers.close()
        return results

    results = asyncio.run(extract_all())
    assert isinstance(results.pop(3), FetchError)
    assert results == [job(number).run() for number in range(12) if number != 3]
