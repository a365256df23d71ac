import json

import pytest

from sitecrawl.convert.html import extract
from sitecrawl.convert.html.structured import MAX_JSON_LD_LENGTH, StructuredData
from sitecrawl.convert.stable_data import stable_part

LAMP = {"@type": "Product", "name": "Lamp", "offers": {"@type": "Offer", "price": "19.00"}}


@pytest.mark.parametrize("wrapper", ["{}", "\n<!--{}-->", "//<![CDATA[\n{}\n//]]>", "\ufeff{};"])
def test_a_script_is_read_as_pages_write_it(wrapper):
    assert StructuredData(["{broken", "", wrapper.format(json.dumps(LAMP))]).values == (LAMP,)


def test_what_a_database_refuses_is_mended():
    script = r'{"a\u0000": "b\ud800\u0000", "c": [NaN, -Infinity, 1e999, 1.5, 123456789012345678901234]}'
    assert StructuredData([script]).values == (
        {"a": "b\ufffd", "c": [None, None, None, 1.5, "123456789012345678901234"]},
    )


@pytest.mark.parametrize("depth", [40, 20_000])
def test_deep_nesting_is_passed_over(depth):
    assert StructuredData(["[" * depth + "1" + "]" * depth]).values == ()


def test_a_script_past_the_limit_is_read_but_not_kept():
    article = {"@type": "Article", "headline": "Tides", "articleBody": "a" * MAX_JSON_LD_LENGTH}
    data = StructuredData([json.dumps(article), json.dumps(LAMP)])
    assert (data.values, data.stated("headline")) == ((LAMP,), "Tides")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"offers": {"price": 19}}, {"offers": {"price": 21}}),
        ({"offers": [{"availability": "https://schema.org/InStock"}]}, {"offers": [{"availability": "x"}]}),
        ({"startDate": "2025-03-01T19:00"}, {"startDate": "2025-03-01T20:00"}),
        ({"gtin": "0001234560001234"}, {"gtin": "0001234560001241"}),
        ({"spec": {"name": "Cache", "value": 3}}, {"spec": {"name": "Cache", "value": 4}}),
        ({"image": "https://example.com/a.png"}, {"image": "https://example.com/b.png"}),
    ],
)
def test_a_fact_that_changes_is_a_change(before, after):
    assert stable_part([LAMP | before]) != stable_part([LAMP | after])


@pytest.mark.parametrize(
    "noise",
    [
        *[f'"{key}": "N"' for key in ("requestId", "request_id", "x-trace-ID", "nonce", "@id", "identifier")],
        *[f'"{key}": N' for key in ("viewCount", "timestamp", "generatedAt")],
        '"dateModified": "2025-03-0N"',
        '"dateCreated": "2025-03-01T10:00:0N.12Z"',
        '"offers": {"price": 19, "priceValidUntil": "2026-03-0N"}',
        '"interactionStatistic": {"userInteractionCount": N}',
        '"additionalProperty": [{"name": "Request ID", "value": "N"}]',
        '"image": "https://example.com/a.png?expires=N"',
        '"ref": "6f1c2a9N-0b7e-4c55-9d0a-3e5b8c7d1f20"',
    ],
)
def test_what_differs_with_each_request_is_no_change(noise):
    first, second = ([LAMP | json.loads("{" + noise.replace("N", digit) + "}")] for digit in "12")
    assert first != second
    assert stable_part(first) == stable_part(second)


def test_the_order_of_properties_is_no_change():
    assert json.dumps(stable_part(LAMP)) == json.dumps(stable_part(dict(reversed(LAMP.items()))))


def test_a_page_gives_its_structured_data():
    html = f'<script type="application/ld+json">{json.dumps(LAMP)}</script><h1>Lamp</h1>'
    assert extract(html, "https://example.com/").structured_data == (LAMP,)
