"""A few histories of the model: see model.py."""

import pytest

from tests.crawl.model import History


@pytest.mark.parametrize(
    ("store_location", "refresh", "follow_links"),
    [("sqlite", "conditional", True), ("sqlite", "lastmod", False), ("mongodb", "all", True)],
    indirect=["store_location"],
)
def test_one_healthy_run_ends_where_a_fresh_crawl_would(
    website, tmp_path, store_location, refresh, follow_links
):
    history = History(website, tmp_path, store_location, refresh, refresh=refresh, follow_links=follow_links)
    history.play(faults=0)
    history.play(faults=4)
