"""The pool of extraction processes."""

import asyncio
import os
import subprocess
import sys
import time

import pytest

from sitecrawl.convert import Payload, convert, pool
from sitecrawl.errors import FetchError
from tests.documents import files
from tests.system.windows import like_windows  # noqa: F401


class Fatal:
    """Makes the worker that unpickles it die or hang."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def job(number, agent="sitecrawl"):
    return Payload(
        f"<h1>Page {number}</h1><p>Text".encode(), "text/html", "https://example.com/", (), (), agent
    )


def extract_all(jobs):
    async def run():
        workers = pool.ConverterPool()
        try:
            async with asyncio.timeout(60):
                return await asyncio.gather(*map(workers.convert, jobs), return_exceptions=True)
        finally:
            await workers.close()

    return asyncio.run(run())


@pytest.fixture(autouse=True)
def _nothing_inline(monkeypatch):
    monkeypatch.setattr(pool, "INLINE_PAGES", 0)


HALF_AN_ANSWER = """
import os, sys, time
from sitecrawl.convert.pool import LENGTH
os.write(int(sys.argv[2]), LENGTH.pack(100))
time.sleep(120)
"""
FATES = {
    "dies": Fatal(os._exit, (1,)),
    "hangs": Fatal(time.sleep, (120,)),
    "hangs as it answers": Fatal(exec, (HALF_AN_ANSWER,)),
}


@pytest.mark.parametrize("fate", FATES)
def test_a_lost_worker_fails_only_its_page(monkeypatch, fate):
    submit = pool.Worker.submit

    def hurry_the_hanging(worker, payload, *rest):
        hangs = payload.agent is FATES[fate] and fate != "dies"
        monkeypatch.setattr(pool, "DEADLINE_SECONDS", 1 if hangs else 60)
        return submit(worker, payload, *rest)

    monkeypatch.setattr(pool.Worker, "submit", hurry_the_hanging)
    results = extract_all([job(number, FATES[fate] if number == 3 else "sitecrawl") for number in range(12)])
    failure = results.pop(3)
    assert isinstance(failure, FetchError)
    assert ("exited with 1" if fate == "dies" else "hung") in str(failure)
    assert results == [convert(job(number)) for number in range(12) if number != 3]


def test_what_a_python_prints_as_it_starts_is_not_taken_for_an_answer(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Monitoring agent started', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert extract_all([job(1)]) == [convert(job(1))]


@pytest.fixture
def seen(monkeypatch):
    """The sizes of the bodies that are with the workers, each time that one is submitted."""
    monkeypatch.setattr(pool, "LARGE_BYTES", 1000)
    monkeypatch.setattr(pool, "MAX_LARGE_BYTES_AT_ONCE", 5000)
    submit, under_way, seen = pool.Worker.submit, {}, []

    def watched(worker, payload, *rest):
        answer = submit(worker, payload, *rest)
        under_way[answer] = len(payload.body)
        seen.append(sorted(size for each, size in under_way.items() if not each.done()))
        return answer

    monkeypatch.setattr(pool.Worker, "submit", watched)
    return seen


def test_large_bodies_take_turns_and_small_ones_pass_them(seen):
    bodies = [b"x" * size for size in (2000, 2000, 9000, 2000, 2000, 10)]
    results = extract_all([Payload(body, "text/plain", "https://example.com/") for body in bodies])
    assert [result.markdown.encode() for result in results] == bodies
    assert [10, 2000, 2000] in seen
    assert all(sum(sizes) <= 5000 or sizes in ([9000], [10, 9000]) for sizes in seen)


def test_a_body_of_many_tags_counts_as_larger(seen):
    extract_all([Payload(b"<p>x" * 500, "text/html", "https://example.com/")] * 2)
    assert seen == [[2000], [2000]]


@pytest.mark.usefixtures("like_windows")
def test_the_pool_works_where_asyncio_cannot_start_a_process():
    assert extract_all([job(1), job(2)]) == [convert(job(1)), convert(job(2))]


def test_a_document_is_never_converted_in_our_own_process(monkeypatch):
    monkeypatch.setattr(pool, "INLINE_PAGES", 30)
    monkeypatch.setattr(pool, "attempt", None)
    good = Payload(files.pdf(["Some text."]), "", "https://example.com/")
    page, scan, crash = extract_all(
        [good, good._replace(body=files.scan()), good._replace(agent=FATES["dies"])]
    )
    assert (page.markdown, scan.reason, crash.reason) == ("Some text.", "scanned", "damaged")
    assert "exited with 1" in str(crash)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process's memory")
def test_a_document_that_takes_too_much_memory_fails_alone(monkeypatch):
    monkeypatch.setattr(pool, "MAX_MEMORY_BYTES", 1)
    greedy = Payload(files.pdf(["Some text."]), "", "https://example.com/", agent=FATES["hangs"])
    failure, *others = extract_all([greedy, *map(job, range(6))])
    assert failure.reason == "expands_too_far"
    assert others == [convert(job(number)) for number in range(6)]


def test_a_worker_starts_without_the_heavy_imports():
    script = "import sys, sitecrawl.system.processes, sitecrawl.convert.job; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"asyncio", "scrapy", "yaml"}.isdisjoint(modules)
