"""The steps that the demo suggests work, and show what they promise."""

import re
import shlex

import pytest

from tests.website import run, sitecrawl


def follow_suggestions(folder):
    """Run the demo and each step but another demo. Give the site's name and all that the steps print."""
    summary = run(sitecrawl("demo"), cwd=folder).stderr
    steps = [
        shlex.split(step, comments=True) for step in re.findall(r"(?m)^  sitecrawl (?!demo)(.*)", summary)
    ]
    return steps[0][1], "".join(run(sitecrawl(*step), cwd=folder).stdout for step in steps)


def test_the_demo_shows_links_the_audit_chunks_and_a_diff(tmp_path):
    first, shown = follow_suggestions(tmp_path)
    for text in ("linked from", "broken_link", "missing_description", "/cleaning.html#limescale"):
        assert text in shown

    second, shown = follow_suggestions(tmp_path)
    if first != second:
        pytest.skip("the demo's port was taken, so the second demo was no rerun")
    assert re.search(r"-\| Green \| 80 °C.*\+\| Green \| 75 °C", shown)
