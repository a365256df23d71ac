"""A few histories of the model: see model.py."""

import pytest

from tests.crawl.model import History


@pytest.mark.parametrize(
    ("store_location", "refresh", "follow_links"),
    [("sqlite", "conditional", True), ("sqlite", "lastmod", False), ("mongodb", "all", True)],
    indirect=["store_location"],
)
def test_no_short_fault_costs_a_page_and_healthy_runs_reach_the_truth(
    website, tmp_path, store_location, refresh, follow_links
):
    history = History(website, tmp_path, store_location, refresh, refresh=refresh, follow_links=follow_links)
    history.recover()
    history.play(faults=4)
