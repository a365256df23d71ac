"""The generated robots.txt, and the check that it lets search engines fetch what the sitemap lists."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sitecrawl.config.publication import RobotsGroup
from sitecrawl.fetch.robots import Robots
from sitecrawl.release.entries import Warn

ROBOTS = "robots.txt"
ALLOW_ALL = "User-agent: *\nAllow: /"
SEARCH_ENGINES = ("googlebot", "bingbot")

_AGENT = re.compile(r"^[ \t]*user[-_ ]?agent\b", re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(r"\s*+([A-Za-z][\w -]*+):\s*+([^\s#]*)")
_SITEMAP = re.compile(r"\s*+(?:#[#\s]*+)?site[- ]?maps?(?:\s*+[:：]|\s++(?:https?:|/))", re.IGNORECASE)


def render_robots(groups: Sequence[RobotsGroup], crawled: str, sitemaps: Sequence[str]) -> str:
    """The declared groups, else the crawled site's own rules, else a file that allows all."""
    crawled = "" if _is_a_page(crawled) else crawled
    lines = [
        line.rstrip()
        for line in re.split(r"\r\n?|\n", crawled.replace("\ufeff", ""))
        if not _SITEMAP.match(line)
    ]
    if groups:
        rules = _declared_rules(groups, list(_not_ours(lines)))
    elif _AGENT.search(crawled):
        rules = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    else:
        rules = "\n".join([ALLOW_ALL, *_not_ours(lines)])
    listed = "".join(f"Sitemap: {url}\n" for url in sitemaps)
    return f"{rules}\n\n{listed}" if listed else f"{rules}\n"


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


def _declared_rules(groups: Sequence[RobotsGroup], kept_lines: list[str]) -> str:
    """The kept lines end the first group for all crawlers. Without such a group, they come first."""
    blocks = [_group(group) for group in groups]
    for_all = next((at for at, group in enumerate(groups) if "*" in group.user_agents), None)
    if for_all is not None:
        blocks[for_all] += kept_lines
    elif kept_lines:
        blocks.insert(0, kept_lines)
    return "\n\n".join(map("\n".join, blocks))


def _group(group: RobotsGroup) -> list[str]:
    lines = [f"User-agent: {agent}" for agent in group.user_agents]
    rules = [f"Allow: {path}" for path in group.allow] + [f"Disallow: {path}" for path in group.disallow]
    # Agents without a rule would join the next group (RFC 9309, section 2.1).
    return [line.rstrip() for line in lines + (rules or ["Allow: /"])]


def _is_a_page(text: str) -> bool:
    return text.lstrip().startswith("<") and not _AGENT.search(text)


def _not_ours(lines: Iterable[str]) -> Iterator[str]:
    """The lines for all crawlers that are no rules, such as Content-Signal."""
    agents, has_rules = ["*"], True
    for found in filter(None, map(_LINE.match, lines)):
        if _AGENT.match(found[0]):
            agents, has_rules = [*([] if has_rules else agents), found[2]], False
            continue
        has_rules = True
        if "*" in agents and found[1].lower() not in ("allow", "disallow", "crawl-delay"):
            yield found.string.strip()
