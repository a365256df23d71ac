"""The rules for endless parts of a site, on made-up sites that need no server."""

import random
import re
from datetime import UTC, date, datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from sitecrawl.config.values import compile_pattern
from sitecrawl.crawl.traps import Traps
from sitecrawl.store import Listing
from tests.crawl.model import WORDS

ORIGIN = "https://example.com"
TODAY = datetime.now(UTC).date()
ARTICLES = [f"/index.php?route=article&id={n}" for n in range(20)]


def same_text(path):
    return f"# Nothing today\n\nYou are at {path}."


def own_text(path):
    return " ".join(random.Random(path).choices(WORDS, k=12))


def products(path):
    """A list of some of a shop's hundred products."""
    chosen = random.Random(path).sample(range(100), 5)
    return "\n".join([f"# Results for {path}", *(f"- {own_text(number)}, €{number}" for number in chosen)])


def numbered_text(path):
    return f"Number {' '.join(re.findall('[0-9]+', path))}"


def walk(start, links_of, text=own_text, exclude=(), max_pages=None):
    """Crawl breadth first, from a menu with `start` and a chain of articles. Return the paths and traps."""
    traps, excluded = Traps(max_pages), [compile_pattern(pattern) for pattern in exclude]
    level, seen, reached = [Listing(ORIGIN + "/", linked_from=ORIGIN + "/")], {"/"}, []
    while level and len(reached) < 30_000:
        following = []
        for listing in level:
            reached.append(path := listing.url.removeprefix(ORIGIN))
            if traps.watches(listing):
                traps.judge(listing, own_text(path) if path in ARTICLES else text(path), fingerprint=path)
            if path in ARTICLES:
                links = ARTICLES[: ARTICLES.index(path) + 2]
            else:
                links = [start, ARTICLES[0]] if path == "/" else links_of(path)
            for link in (link for link in links if link not in seen):
                seen.add(link)
                lead = Listing(ORIGIN + link, linked_from=listing.url, depth=listing.depth + 1)
                if not any(each.search(lead.url) for each in excluded) and traps.admit(lead):
                    following.append(lead)
        level = [*following, *traps.release()]
    return reached[:max_pages], traps.patterns


def number(path):
    return int(re.search(r"-?\d+", path)[0])


def query(path):
    return dict(parse_qsl(urlsplit(path).query))


def calendar(write, first=TODAY, *, years=False, events=lambda _: []):
    """Day, week and month views that link to each other. `write` gives the path of a view of a day."""
    known = {}

    def path_of(view, day):
        day = {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[view]
        known[path := write(view, day)] = view, day
        return path

    def links_of(path):
        if path not in known:
            return []
        view, day = known[path]
        length = {"day": 1, "week": 7, "month": 31}[view]
        steps = [-1, length, *((-360, 370) if years and view == "month" else ())]
        return [
            *(path_of(view, day + timedelta(step)) for step in steps),
            *(path_of("day", day + timedelta(n)) for n in range(length)),
            *(path_of(other, day) for other in ("week", "month")),
            *(events(day) if view == "month" else ()),
        ]

    return path_of("month", first), links_of


def by_path(view, day):
    return day.strftime(
        {"day": "/events/%Y/%m/%d/", "week": "/events/%G-W%V/", "month": "/events/%Y/%m/"}[view]
    )


def by_date(view, day):
    return f"/events?view={view}&date={day}"


def by_timestamp(view, day):
    return f"/calendar.php?view={view}&t={(day - date(1970, 1, 1)).days * 86_400}"


def by_counter(view, day):
    return f"/whats-on?{view}={(day - TODAY).days}"


def by_parts(view, day):
    return f"/index.php?id=7&view={view}&year={day.year}&month={day.month}&day={day.day}"


def shop(start, facets, pages=1):
    def links_of(path):
        base, chosen = path.partition("?")[0], query(path)
        page = int(chosen.pop("page", 1))
        choices = [
            chosen | {name: chr(ord("a") + n % 26) * (1 + n // 26)}
            for name, count in facets.items()
            for n in range(count)
        ]
        choices += [chosen | {"page": page + 1}] if page < pages else []
        return [f"{base}?{urlencode(sorted(each.items()))}" for each in choices]

    return start, links_of


def many_shops(path):
    if path == "/shop":
        return [f"/shop/kind-{n}" for n in range(20)]
    return shop("", dict.fromkeys("abcde", 3))[1](path)


def ticked_boxes(path):
    chosen = set(query(path).get("tags", "").split(",")) - {""}
    return ["/shop?tags=" + ",".join(sorted(chosen | {tag})) for tag in "abcdefghijklmnop"]


def facets_in_the_path(path):
    chosen = set(path.split("/")[2:])
    segments = (f"{name}-{value}" for name in ("color", "size", "brand") for value in "vwxyz")
    return ["/shoes/" + "/".join(sorted(chosen | {segment})) for segment in segments]


def stacked(filters):
    def links_of(path):
        chosen = {each for each in filters if f"/{each}/" in path}
        return ["/shoes/" + "".join(f"{each}/" for each in sorted(chosen | {more})) for more in filters]

    return "/shoes/", links_of


def by_month_name(path):
    day = datetime.strptime(path + "+0000", "/events/%B-%Y%z")
    return [f"/events/{day + timedelta(step):%B-%Y}" for step in (-1, 31)]


LONG_AGO = date(2012, 5, 1)


def other_months(shown, *steps):
    now = 12 * int(shown["year"]) + int(shown["month"]) - 1
    return [{"year": (now + step) // 12, "month": (now + step) % 12 + 1} for step in steps]


def rooms(path):
    if path == "/rooms":
        return [f"/rooms?{name}=1&year=2020&month=1" for name in "abcdefgh"]
    return [f"/rooms?{urlencode(query(path) | month)}" for month in other_months(query(path), -1, 1)]


def chart(path):
    shown = query(path)
    views = [shown | {name: n} for name in ("zoom", "team") for n in range(4)]
    views += [
        kept | month for month in other_months(shown, -6, 1, 6) for kept in (shown, {"zoom": shown["zoom"]})
    ]
    return [f"/chart?{urlencode(sorted(view.items()))}" for view in views]


TRAPS = {
    "dates in the path": (*calendar(by_path), same_text),
    "dates in the query": (*calendar(by_date), same_text),
    "dates in three parameters": (*calendar(by_parts), same_text),
    "timestamps": (*calendar(by_timestamp), same_text),
    "counted days": (*calendar(by_counter), same_text),
    "a calendar from long ago": (*calendar(by_path, LONG_AGO), same_text),
    "a calendar with links to other years": (*calendar(by_date, LONG_AGO, years=True), same_text),
    "dates with differing texts": (*calendar(by_date), own_text),
    "timestamps with differing texts": (*calendar(by_timestamp), own_text),
    "a narrow counter": ("/more/0", lambda path: [f"/more/{number(path) + n}" for n in (-1, 1)], same_text),
    "a wide counter": ("/more/0", lambda path: [f"/more/{number(path) + n}" for n in range(20)], same_text),
    "facets": (*shop("/shop", dict.fromkeys("abcdefghij", 10)), products),
    "facets, sorting and pages": (
        *shop("/shop", {"color": 6, "size": 5, "brand": 30, "sort": 4}, 10),
        products,
    ),
    "three facets": (*shop("/shop", {"color": 12, "size": 12, "brand": 12}), products),
    "facets in the articles' script": (*shop("/index.php?route=shop", dict.fromkeys("abcde", 5)), products),
    "facets on many listings": ("/shop", many_shops, products),
    "facets in one parameter": ("/shop", ticked_boxes, products),
    "facets in the path": ("/shoes", facets_in_the_path, products),
    "bare filters in the path": (*stacked("abcdefghijklmnopqrst"), products),
    "names and values in the path": (
        *stacked([f"{name}/{n}" for name in "abcde" for n in range(4)]),
        products,
    ),
    "facets with endless pages": (*shop("/shop", dict.fromkeys("abcdef", 4), 10**6), same_text),
    "a counter with a page to share each of its own": (
        "/more/0",
        lambda path: [f"/more/{number(path) + 1}", f"/share?u={path}"] if path.startswith("/more") else [],
        same_text,
    ),
    "a calendar for each of eight rooms": ("/rooms", rooms, same_text),
    "a chart of months with two filters": ("/chart?month=1&year=2020&zoom=1", chart, same_text),
    "months by name": (f"/events/{TODAY:%B-%Y}", by_month_name, same_text),
    "relative links": ("/docs/", lambda path: [f"{path}{name}/" for name in "abcde"], same_text),
}


@pytest.mark.parametrize("name", TRAPS)
def test_an_endless_part_ends_and_its_pattern_excludes_it_alone(name):
    reached, patterns = walk(*TRAPS[name])
    assert patterns
    assert len(reached) < 1200
    rest, still_endless = walk(*TRAPS[name], exclude=patterns)
    assert still_endless == []
    assert set(ARTICLES) <= set(reached) & set(rest)


def test_a_chain_of_made_up_names_ends():
    reached, patterns = walk("/a", lambda path: ["/" + own_text(path).replace(" ", "-")], same_text)
    assert (len(reached) < 500, patterns) == (True, [])


def test_no_pattern_is_advised_that_would_hide_a_trackers_closed_issues():
    def links_of(path):
        if not path.startswith("/issues"):
            return []
        filters = {"type": "all"} | query(path)
        choices = [("state", "closed"), *((name, n) for name in ("sort", "label", "user") for n in range(12))]
        issues = ["/issue/7"] if filters.get("state") == "closed" else []
        return [*(f"/issues?{urlencode(filters | {name: value})}" for name, value in choices), *issues]

    reached, patterns = walk("/issues", links_of, lambda path: "A list" if "?" in path else own_text(path))
    assert ("/issue/7" in reached, len(reached) < 1200, patterns) == (True, True, [])


def test_a_calendar_is_followed_as_long_as_it_leads_to_events():
    months = [(TODAY.replace(day=15) - timedelta(30 * n)).replace(day=1) for n in range(36)]
    events = {month: [f"/event/{month.toordinal()}"] for month in months}
    reached, patterns = walk(*calendar(by_path, events=lambda day: events.get(day, [])), same_text)
    assert {event for (event,) in events.values()} <= set(reached)
    assert len(patterns) == 1


@pytest.mark.parametrize("name", ["facets in the articles' script", "dates in the path"])
def test_a_trap_leaves_room_under_the_cap_for_deeper_pages(name):
    assert set(ARTICLES) <= set(walk(*TRAPS[name], max_pages=250)[0])


def tree(write, size):
    return write(1), lambda path: [write(n) for n in (2 * number(path), 2 * number(path) + 1) if n <= size]


def editions(name, values, size):
    def links_of(path):
        story, edition = int(query(path)["story"]), query(path)[name]
        others = [(n, edition) for n in range(story * 10, story * 10 + 10) if n < size]
        return [
            f"/show?story={n}&{name}={each}" for n, each in [*others, *((story, v) for v in range(values))]
        ]

    return f"/show?story=0&{name}=0", links_of


def archive(path, step=10):
    if not path.startswith("/page/"):
        return []
    pages = range(number(path) + 1, min(number(path) + step, 300) + 1)
    return [*(f"/page/{n}" for n in pages), *(f"/post/{number(path) * 10 + n}" for n in range(10))]


def daily_blog(first_year):
    days = [date(first_year, 1, 1) + timedelta(n) for n in range(15 * 365)]
    links = {"/blog": [f"/{year}/01/" for year in range(first_year, first_year + 15)]}
    for day, following in zip(days, [*days[1:], days[0]], strict=True):
        links.setdefault(f"/{day:%Y}/01/", []).append(f"/{day:%Y/%m}/")
        links.setdefault(f"/{day:%Y/%m}/", []).append(f"/{day:%Y/%m/%d}/")
        links[f"/{day:%Y/%m/%d}/"] = [f"/{following:%Y/%m/%d}/"]
    return "/blog", links.get


def versioned_docs(path):
    if path == "/docs":
        return [f"/docs/{version}.0/" for version in range(40)]
    names = {3: ["user-guide/", "api-guide/"], 4: [f"api-{letter}" for letter in "abcdefghijklmnopqrst"]}
    return [path + name for name in names[path.count("/")]] if path.endswith("/") else []


def wiki(path):
    titles = (
        f"{a}+{b}+{c}" for a in "abcdefghijklmnopq" for b in "abcdefghijklmnopq" for c in "abcdefghijklmnopq"
    )
    if path == "/index.php?title=All":
        return [f"/index.php?title={title}" for title in titles]
    return [] if "&" in path else [f"{path}&printable=yes"]


def id_chain(path):
    return [
        f"/index.php?id={n}" for n in (number(path) + 1, *range(number(path), 5001, 100)[:3]) if n <= 5000
    ]


def forum(path):
    if path == "/forum":
        return [f"/thread/{n}/1" for n in range(1800, 3000)]
    return [f"/thread/{number(path)}/{min(int(path[-1]) + 1, 3)}"]


def book(path):
    chosen = query(path)
    name = next((name for name in ("book", "chapter", "section") if name not in chosen), None)
    return [f"/read?{urlencode(chosen | {name: n})}" for n in range(11) if name]


SITES = {  # each with the least number of pages that it has
    "ids in a tree": (*tree("/index.php?id={}".format, 5000), same_text, 5000),
    "numbers in a tree": (*tree("/item/{}".format, 9000), same_text, 9000),
    "ids in a chain": ("/index.php?id=1", id_chain, numbered_text, 5000),
    "titles with a print view": ("/index.php?title=All", wiki, own_text, 2 * 17**3),
    "stories in forty languages": (*editions("lang", 40, 200), own_text, 8000),
    "stories with ten tabs": (*editions("tab", 10, 500), own_text, 5000),
    "a paginated archive": ("/page/1", archive, same_text, 3300),
    "an archive of one long chain": ("/page/1", lambda path: archive(path, 1), same_text, 3300),
    "a forum with threads that are numbered like years": ("/forum", forum, own_text, 3 * 1200),
    "a book by chapter and section": ("/read", book, own_text, 1400),
    "the same with texts that differ only in their numbers": ("/read", book, numbered_text, 1400),
    "filters whose every page has its own text": (*shop("/shop", dict.fromkeys("abc", 12)), own_text, 13**3),
    "a project that is named like its owner": (*tree("/tea/tea/issues/{}".format, 500), own_text, 500),
    "a daily blog": (*daily_blog(2005), own_text, 15 * 365),
    "a newspaper of the last century": (*daily_blog(1950), own_text, 15 * 365),
    "docs in forty versions": ("/docs", versioned_docs, same_text, 1600),
}


@pytest.mark.parametrize("name", SITES)
def test_a_large_site_of_like_urls_is_no_trap(name):
    *site, size = SITES[name]
    reached, patterns = walk(*site)
    assert patterns == []
    assert len(reached) >= size


STEPS = [  # how a list names its nth month or page: as a path, and as parameters
    lambda n: ("", {"year": 2000 + n // 12, "month": n % 12 + 1}),
    lambda n: ("", {"from": f"{2000 + n // 12}-{n % 12 + 1:02}-01"}),
    lambda n: (f"/{2000 + n // 12}/{n % 12 + 1:02}", {}),
    lambda n: ("", {"page": n}),
    lambda n: ("", {"offset": 20 * n}),
    lambda n: (f"/page/{n}", {}),
]


def filtered_list(seed, length=None):
    """Months or pages with any filters. With a `length` it ends there, and each step has an article."""
    chance, known = random.Random(seed), {}
    step, strides = STEPS[seed % len(STEPS)], chance.choice([(1,), (-1, 1), (-12, -1, 1, 12), (1, 2, 3)])
    filters = {
        name: chance.randint(2, 3) for name in chance.sample(["view", "team", "sort"], chance.randint(0, 3))
    }
    script, can_clear = chance.choice([{}, {"controller": "list"}]), chance.random() < 0.5

    def path_of(n, chosen):
        folder, parameters = step(n)
        path = f"/list{folder}?{urlencode(script | parameters | dict(sorted(chosen.items())))}".rstrip("?")
        known[path] = n, chosen
        return path

    def links_of(path):
        if path not in known:
            return []
        n, chosen = known[path]
        return [
            *(path_of(n + by, chosen) for by in strides if 0 <= n + by < (length or 10**9)),
            *(path_of(n, chosen | {name: value}) for name in filters for value in range(filters[name])),
            *([path_of(n, {})] if can_clear else []),
            *([f"/article/{own_text(n).replace(' ', '-')}"] if length else []),
        ]

    return path_of(0, {}), links_of, lambda path: same_text(path) if path in known else own_text(path)


@pytest.mark.parametrize("seed", range(36))
def test_any_filtered_list_ends_and_gives_all_its_articles(seed):
    assert len(walk(*filtered_list(seed))[0]) < 5000
    reached, _ = walk(*filtered_list(seed, length=100))
    assert sum(path.startswith("/article/") for path in reached) == 100
