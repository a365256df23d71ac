import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitecrawl.config import load_options
from sitecrawl.service.body import options_for, parse
from sitecrawl.service.problems import FieldError
from tests.service.api import FULL_BODY

SERVER = load_options({"out": "served"}, environ={})
TEXT = st.text(st.sampled_from("aZ09é./\\:@*[]%-_= \n\0\ud800"), max_size=12)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | TEXT.map("http://".__add__),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize("key", FULL_BODY)
@settings(max_examples=40)
@given(value=VALUES)
def test_any_value_is_refused_by_its_key_or_gives_a_site_inside_out(key, value):
    body = {"sitemapUrl": FULL_BODY["sitemapUrl"], key: value}
    try:
        options = options_for(parse(json.dumps(body).encode()), SERVER)
    except FieldError as error:
        blamed = {field.partition(".")[0] for field, cause in error.faults if cause}
    else:
        blamed = {key}
        assert options.site_folder.resolve().parent == SERVER.out.resolve()
        assert (options.http_auth, options.allow_private_hosts) == (None, False)
    assert blamed == {key}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_saved_on_windows_reads_the_same(encoding):
    saved = json.dumps({key[0].upper() + key[1:]: value for key, value in FULL_BODY.items()}, indent=2)

    assert parse(saved.replace("\n", "\r\n").encode(encoding)).model_dump(by_alias=True) == FULL_BODY
