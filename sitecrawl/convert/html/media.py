"""Leave each picture, video and recording as an <img>, so that all are kept or dropped by the same rules."""

import re
import unicodedata

from sitecrawl.convert.html.dom import Element, Text, adjacent_element, collapse
from sitecrawl.convert.html.finder import Finder
from sitecrawl.convert.html.images import looks_like_picture

PLAYS = "data-sitecrawl-plays"  # marks an <img> that the writer turns into a link

_PLAYERS = "video, audio, iframe, embed, object, lite-youtube, lite-vimeo"
_PLAYER_URL = re.compile(
    r"youtu\.?be|vimeo|video|player|wistia|loom\.com|dailymotion|vidyard|twitch\.tv|bilibili|spotify|soundcloud"
    r"|asciinema|\.(?:mp4|webm|mov|mp3|ogg)\b",
    re.IGNORECASE,
)
_SOURCES = ("data-src", "data-lazy-src", "src", "data")
_BY_ID = {"lite-youtube": "https://www.youtube.com/watch?v=", "lite-vimeo": "https://vimeo.com/"}
_DRAWN_BY_SCRIPT = "amp-img, [role=img]:is(div, span)"
_BACKGROUND = re.compile(r"""url\(\s*["']?([^"')]+)""")
_FOR_DARK_PAGES = (
    '[src$="#only-dark"], [src$="-dark-mode-only"], .only-dark, [class*=themed][class*="--dark"]'
)


def restate_media(finder: Finder) -> None:
    for element in finder.select(_DRAWN_BY_SCRIPT):
        _restate_drawn(element)
    for fallback in finder.select("noscript:has(img)"):
        _use_fallback(fallback)
    for image in list(finder.body.iter_elements("img")):
        alt = image.attr("alt") or ""
        if 0 < len(alt) < 40 and (_is_emoji(alt) or (alt[0] == ":" and image.has_class("emoji"))):
            image.replace_with(Text(alt))
        elif image.matches(_FOR_DARK_PAGES):
            image.extract()  # its twin for light pages stays
    for player in finder.select(_PLAYERS):
        if url := _played(player):
            name = player.attr("title") or player.attr("aria-label") or player.attr("playlabel") or ""
            alt = collapse(name) or ("Audio" if player.tag == "audio" else "Video")
            player.replace_with(Element("img", {"src": url, "alt": alt, PLAYS: ""}))


def _restate_drawn(element: Element) -> None:
    background = _BACKGROUND.search(element.attr("style") or "")
    source = element.attr("src") or element.attr("data-src") or (background and background[1])
    if source and not element.text.strip() and (element.tag == "amp-img" or not element.select_one("img")):
        alt = element.attr("alt") or element.attr("aria-label") or ""
        element.replace_with(Element("img", {"src": source, "alt": alt}))


def _use_fallback(fallback: Element) -> None:
    """A lazy loader keeps the real picture in <noscript>, beside or instead of a placeholder."""
    image = fallback.select_one("img")
    if not image or not fallback.parent or fallback.text.strip():
        return
    beside = adjacent_element(fallback.previous_siblings), adjacent_element(fallback.next_siblings)
    twins = [each if each.tag == "img" else each.select_one("img") for each in beside if each]
    twin = next(
        (each for each in twins if each and (each.attr("alt") or "") == (image.attr("alt") or "")), None
    )
    if twin and not twin.closest("noscript"):
        twin.replace_with(image.extract())
    elif image.attr("alt") or looks_like_picture(image.attr("src") or ""):  # or else it counts visitors
        fallback.unwrap()


def _is_emoji(text: str) -> bool:
    return (
        len(text) <= 12
        and not text.isascii()
        and (
            "\u20e3" in text
            or all(unicodedata.category(each) in ("So", "Sk", "Mn", "Cf", "Cn") for each in text)
        )
    )


def _played(player: Element) -> str:
    """The address of what the element plays, or "" if it is no player or only decorates."""
    if player.matches('[aria-hidden=true], [hidden], [width="0"], [width="1"], [style*="display:none"]'):
        return ""
    if player.tag in _BY_ID:
        return _BY_ID[player.tag] + name if (name := player.attr("videoid")) else ""
    is_own = player.tag in ("video", "audio")
    holders = [player, *player.select("source")] if is_own else [player]
    urls = [(holder.attr(name) or "").strip() for holder in holders for name in _SOURCES]
    url = next((url for url in urls if url and not url.startswith(("blob:", "data:", "about:"))), "")
    plays = is_own or player.matches(
        "[allowfullscreen], [allow*=fullscreen], [allow*=autoplay], [title*=video i]"
    )
    return url if plays or _PLAYER_URL.search(url.partition("?")[0]) else ""
