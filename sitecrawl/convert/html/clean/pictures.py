"""Leave each picture, video and recording as an <img>, so that the same rules keep or drop them all."""

import re
import unicodedata

from sitecrawl.convert.html.dom import Element, Finder, Text, adjacent_element, collapse, first_attribute
from sitecrawl.convert.html.links import looks_like_picture

PLAYER = "data-sitecrawl-plays"  # marks an <img> that stands for a player; the writer makes it a link

_PLAYERS = "video, audio, iframe, embed, object, lite-youtube, lite-vimeo"
_PLAYER_URL = re.compile(
    r"youtu\.?be|vimeo|video|player|wistia|loom\.com|dailymotion|vidyard|twitch\.tv|bilibili|spotify|soundcloud"
    r"|asciinema|\.(?:mp4|webm|mov|mp3|ogg)\b",
    re.IGNORECASE,
)
_PLAYER_ATTRIBUTES = "[allowfullscreen], [allow*=fullscreen], [allow*=autoplay], [title*=video i]"
_PLAYER_SOURCES = ("data-src", "data-lazy-src", "src", "data")
_URL_PREFIXES = {"lite-youtube": "https://www.youtube.com/watch?v=", "lite-vimeo": "https://vimeo.com/"}
_IMAGE_STAND_INS = "amp-img, [role=img]:is(div, span)"
_BACKGROUND = re.compile(r"""url\(\s*["']?([^"')]+)""")
_DARK_VERSION = '[src$="#only-dark"], [src$="-dark-mode-only"], .only-dark, [class*=themed][class*="--dark"]'
_MAX_SHORTCODE_LENGTH = 40  # as of ":smile:"
_MAX_EMOJI_LENGTH = 12  # code points, of which a family or a flag has several
_EMOJI_CATEGORIES = ("So", "Sk", "Mn", "Cf", "Cn")  # symbols, modifiers, joiners and the very new
_KEYCAP = "\u20e3"  # follows a plain digit


def rewrite_media(finder: Finder) -> None:
    for element in finder.select(_IMAGE_STAND_INS):
        _make_image(element)
    for fallback in finder.select("noscript:has(img)"):
        _use_noscript_image(fallback)
    for image in list(finder.body.iter_elements("img")):
        alt = image.attr("alt") or ""
        is_shortcode = alt[:1] == ":" and len(alt) < _MAX_SHORTCODE_LENGTH and image.has_class("emoji")
        if is_shortcode or _is_emoji(alt):
            image.replace_with(Text(alt))
        elif image.matches(_DARK_VERSION):
            image.extract()  # the version for light pages stays
    for player in finder.select(_PLAYERS):
        if url := _player_url(player):
            name = first_attribute(player, ("title", "aria-label", "playlabel"))
            alt = collapse(name) or ("Audio" if player.tag == "audio" else "Video")
            player.replace_with(Element("img", {"src": url, "alt": alt, PLAYER: ""}))


def _make_image(element: Element) -> None:
    background = _BACKGROUND.search(element.attr("style") or "")
    source = element.attr("src") or element.attr("data-src") or (background and background[1])
    if source and not element.text.strip() and (element.tag == "amp-img" or not element.select_one("img")):
        alt = first_attribute(element, ("alt", "aria-label"))
        element.replace_with(Element("img", {"src": source, "alt": alt}))


def _use_noscript_image(fallback: Element) -> None:
    """A lazy loader keeps the real picture in <noscript>, beside or instead of a placeholder."""
    image = fallback.select_one("img")
    if not image or not fallback.parent or fallback.text.strip():
        return
    beside = adjacent_element(fallback.previous_siblings), adjacent_element(fallback.next_siblings)
    images = [each if each.tag == "img" else each.select_one("img") for each in beside if each]
    alt = image.attr("alt") or ""
    placeholder = next((each for each in images if each and (each.attr("alt") or "") == alt), None)
    if placeholder and not placeholder.closest("noscript"):
        placeholder.replace_with(image.extract())
    elif alt or looks_like_picture(image.attr("src") or ""):  # others are tracking pixels
        fallback.unwrap()


def _is_emoji(text: str) -> bool:
    if len(text) > _MAX_EMOJI_LENGTH or text.isascii():
        return False
    return _KEYCAP in text or all(unicodedata.category(each) in _EMOJI_CATEGORIES for each in text)


def _player_url(player: Element) -> str:
    """The address of what the element plays, or "" if it is no player or only decorates."""
    if player.matches('[aria-hidden=true], [hidden], [width="0"], [width="1"], [style*="display:none"]'):
        return ""
    if player.tag in _URL_PREFIXES:
        return _URL_PREFIXES[player.tag] + name if (name := player.attr("videoid")) else ""
    is_own = player.tag in ("video", "audio")
    holders = [player, *player.select("source")] if is_own else [player]
    urls = [(holder.attr(name) or "").strip() for holder in holders for name in _PLAYER_SOURCES]
    url = next((url for url in urls if url and not url.startswith(("blob:", "data:", "about:"))), "")
    plays = is_own or player.matches(_PLAYER_ATTRIBUTES)
    return url if plays or _PLAYER_URL.search(url.partition("?")[0]) else ""
