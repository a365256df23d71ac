"""However an answer is split into packets, it is mended in the same way."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitecrawl.fetch.mending import LeftoverError, MalformedError, Mender
from tests.crawl.answers import MALFORMED, READABLE, as_bytes, page

SHORT = sorted(name for name, answer in READABLE.items() if len(answer) < 1000)


def mend(data, size, **mender):
    feed = Mender(**mender).feed
    return b"".join(feed(data[start : start + size]) for start in range(0, len(data), size))


def body_of(answer):
    head, _, rest = answer.partition(b"\r\n\r\n")
    if b"Transfer-Encoding: chunked" not in head:
        return rest
    body = b""
    while rest != b"0\r\n\r\n":
        size, _, rest = rest.partition(b"\r\n")
        body, rest = body + rest[: int(size, 16)], rest[int(size, 16) + 2 :]
    return body


@pytest.mark.parametrize("size", [1, 2, 3, 7, 50, 1000])
def test_packets_of_any_size_give_the_same_result(size):
    for name in SHORT:
        assert body_of(mend(as_bytes(READABLE[name], name), size)) == page(name).encode(), name
    for name in MALFORMED.keys() - {"head-too-long"}:
        with pytest.raises(MalformedError, match="malformed HTTP response"):
            mend(as_bytes(MALFORMED[name], name), size)


@given(st.sampled_from(SHORT), st.integers(0, 120), st.binary(max_size=4), st.integers(0, 3))
def test_any_damage_is_mended_for_good_or_named(name, at, inserted, removed):
    data = as_bytes(READABLE[name], name)
    with suppress(MalformedError):
        mended = mend(data[:at] + inserted + data[at + removed :], 1000)
        assert mend(mended, 1000) == mended


def test_a_well_formed_answer_passes_as_it_is():
    answer, mender = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nX-A: b\r\n\r\nhi", Mender()
    assert mender.feed(answer) == answer
    assert not mender.spoils_connection


@pytest.mark.parametrize(("status", "is_head_request"), [(200, True), (204, False), (304, False)])
def test_a_body_where_none_belongs_spoils_the_connection(status, is_head_request):
    head, mender = (
        b"HTTP/1.1 %d X\r\nContent-Length: 2\r\n\r\n" % status,
        Mender(is_head_request=is_head_request),
    )
    assert (mender.feed(head), mender.spoils_connection) == (head, False)
    assert (mender.feed(b"hi"), mender.spoils_connection) == (b"", True)


def test_junk_on_a_reused_connection_is_not_this_answers_fault():
    with pytest.raises(LeftoverError):
        Mender(is_reused=True).feed(b"</body></html>HTTP/1.1 200 OK\r\n\r\n")
