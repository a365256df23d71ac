"""The generated robots.txt, and the check that it lets search engines fetch what the sitemap lists."""

import re
from collections.abc import Iterable, Sequence

from sitecrawl.config.publication import RobotsGroup
from sitecrawl.fetch.robots import Robots
from sitecrawl.release.entries import Warn

ROBOTS = "robots.txt"
ALLOW_ALL = "User-agent: *\nAllow: /"
SEARCH_ENGINES = ("googlebot", "bingbot")

_AGENT = re.compile(r"^[ \t]*user[-_ ]?agent\b", re.IGNORECASE | re.MULTILINE)
_SITEMAP = re.compile(r"\s*+(?:#[#\s]*+)?site[- ]?maps?(?:\s*+[:：]|\s++(?:https?:|/))", re.IGNORECASE)


def render_robots(groups: Sequence[RobotsGroup], crawled: str, sitemap_url: str) -> str:
    """The declared groups, else the crawled site's own rules, else a file that allows all."""
    rules = "\n\n".join(map(_group, groups)) or _own_rules(crawled) or ALLOW_ALL
    return f"{rules}\n\nSitemap: {sitemap_url}\n" if sitemap_url else f"{rules}\n"


def warn_if_forbidden(text: str, locs: Iterable[str], base: str, warn: Warn) -> None:
    agents = ["*", *(name for name in SEARCH_ENGINES if name in text.lower())]
    rules = {agent: Robots(text, base, agent) for agent in agents}
    count, first, first_agent = 0, "", ""
    for loc in locs:
        for agent, robots in rules.items():
            if not robots.allows(loc):
                count, first, first_agent = count + 1, first or loc, first_agent or agent
                break
    if count:
        warn(
            "robots_blocks_sitemap",
            first,
            f"robots.txt forbids {count:,} of the URLs that the sitemap lists, such as {first} (for "
            f"User-agent: {first_agent}). SEARCH ENGINES WILL NOT FETCH THEM. If these are a staging site's "
            "rules, declare the public ones in spec.seo.robots.groups",
        )


def blocked_agents(text: str) -> set[str]:
    """The search engines, and "*", to which a robots.txt forbids every page that it does not name."""
    any_page = "https://example.com/(any-page)"  # only a rule for all pages will match this
    return {agent for agent in ("*", *SEARCH_ENGINES) if not Robots(text, any_page, agent).allows(any_page)}


def _group(group: RobotsGroup) -> str:
    lines = [f"User-agent: {agent}" for agent in group.user_agents]
    rules = [f"Allow: {path}" for path in group.allow] + [f"Disallow: {path}" for path in group.disallow]
    # Agents without a rule would join the next group (RFC 9309, section 2.1).
    return "\n".join(line.rstrip() for line in lines + (rules or ["Allow: /"]))


def _own_rules(crawled: str) -> str:
    lines = re.split(r"\r\n?|\n", crawled.replace("\ufeff", ""))
    text = "\n".join(line.rstrip() for line in lines if not _SITEMAP.match(line))
    return re.sub(r"\n{3,}", "\n\n", text).strip() if _AGENT.search(text) else ""
