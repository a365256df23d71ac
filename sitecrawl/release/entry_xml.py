"""One entry of a sitemap as XML, with its extensions in the order and within the limits of their schemas."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

NAMESPACES = {
    "xhtml": "http://www.w3.org/1999/xhtml",
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
}
# The children of each extension's elements, in order. What follows a space is their attributes.
CHILDREN = {
    "image": ["loc", "caption", "geo_location", "title", "license"],
    "video": [
        *("thumbnail_loc", "title", "description", "content_loc", "player_loc allow_embed autoplay"),
        *("duration", "expiration_date", "rating", "content_segment_loc duration", "view_count"),
        *("publication_date", "tag", "category", "family_friendly", "restriction relationship"),
        *("gallery_loc title", "price currency type resolution", "requires_subscription", "uploader info"),
        *("tvshow", "platform relationship", "live", "id type"),
    ],
    "tvshow": [
        "show_title",
        "video_type",
        "episode_title",
        "season_number",
        "episode_number",
        "premier_date",
    ],
    "news": ["publication", "access", "genres", "publication_date", "title", "keywords", "stock_tickers"],
    "publication": ["name", "language"],
}
MAX_DESCRIPTION, MAX_TAGS, MAX_SECONDS = 2048, 32, 28_800  # of a video; Google's limits

Fields = Mapping[str, Any]  # as the sitemap reader gives them


class Url(NamedTuple):
    loc: str
    lastmod: str = ""
    alternates: Sequence[tuple[str, str]] = ()  # language and URL
    extras: Fields = MappingProxyType({})  # changefreq, priority, images, videos and news


def entry_xml(url: Url) -> str:
    text, extras = f"  <url>\n    <loc>{escape(url.loc)}</loc>\n", url.extras
    if url.lastmod:
        text += f"    <lastmod>{escape(url.lastmod)}</lastmod>\n"
    if "changefreq" in extras:
        text += f"    <changefreq>{extras['changefreq']}</changefreq>\n"
    if "priority" in extras:
        text += f"    <priority>{round(extras['priority'], 4)}</priority>\n"
    for language, href in url.alternates:
        text += f'    <xhtml:link rel="alternate" hreflang="{escape(language)}" href="{escape(href)}"/>\n'
    for image in extras.get("images", ()):
        text += _element("image", "image", image)
    for video in filter(_is_whole_video, extras.get("videos", ())):
        text += _element("video", "video", _within_limits(video))
    if _is_whole_news(news := extras.get("news", {})):
        text += _element("news", "news", news)
    return f"{text}  </url>\n"


def escape(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("'", "&apos;").replace('"', "&quot;")


def _element(prefix: str, name: str, fields: Fields, indent: str = "    ") -> str:
    inner = ""
    for child, *attributes in map(str.split, CHILDREN[name]):
        found = fields.get(child, [])
        for value in found if isinstance(found, list) else [found]:
            if child in CHILDREN:
                inner += _element(prefix, child, value, f"{indent}  ") if isinstance(value, dict) else ""
                continue
            # The attributes of a repeated child are inside its value, and those of a single one beside it.
            beside = {each: fields.get(f"{child}_{each}") for each in attributes}
            values: Fields = value if isinstance(value, dict) else beside | {"value": value}
            if isinstance(text := values.get("value"), str):
                given = {each: values[each] for each in attributes if _has(values, each)}
                pairs = "".join(f' {each}="{escape(given[each])}"' for each in given)
                inner += f"{indent}  <{prefix}:{child}{pairs}>{escape(text)}</{prefix}:{child}>\n"
    return f"{indent}<{prefix}:{name}>\n{inner}{indent}</{prefix}:{name}>\n"


def _has(fields: Any, *names: str) -> bool:
    return isinstance(fields, dict) and all(isinstance(fields.get(name), str) for name in names)


def _is_whole_video(video: Fields) -> bool:
    is_playable = _has(video, "content_loc") or _has(video, "player_loc")
    return is_playable and _has(video, "thumbnail_loc", "title", "description")


def _is_whole_news(news: Fields) -> bool:
    return _has(news, "publication_date", "title") and _has(news.get("publication"), "name", "language")


def _within_limits(video: Fields) -> Fields:
    limited = {
        **video,
        "description": video["description"][:MAX_DESCRIPTION],
        "tag": video.get("tag", [])[:MAX_TAGS],
    }
    seconds = re.fullmatch("[0-9]{1,9}", str(limited.get("duration")))
    if not seconds or int(seconds[0]) > MAX_SECONDS:
        limited.pop("duration", None)
    return limited
