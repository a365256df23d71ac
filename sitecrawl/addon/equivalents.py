"""Scrapy settings that mean the same as an option, and so give its default."""

from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from sitecrawl.addon.components import PRIORITY, ROBOTS_MIDDLEWARE

# The option's name, and the factor between their units.
EQUIVALENTS = {
    "USER_AGENT": ("user_agent", None),
    "ROBOTSTXT_OBEY": ("respect_robots_txt", None),
    "CONCURRENT_REQUESTS_PER_DOMAIN": ("max_concurrency", None),
    "DOWNLOAD_TIMEOUT": ("fetch_timeout_seconds", None),
    "DOWNLOAD_MAXSIZE": ("max_page_bytes", None),
    "DOWNLOAD_DELAY": ("throttle_milliseconds", 1000),
    "DEPTH_LIMIT": ("max_link_depth", None),
}
ZERO_IS_NO_LIMIT = ("DOWNLOAD_MAXSIZE", "DEPTH_LIMIT")  # which keeps ours


def option_defaults(settings: BaseSettings) -> dict[str, Any]:
    """Take the defaults of options from the Scrapy settings that a user has set."""
    defaults = {
        option: settings.getfloat(name) * factor if factor else settings[name]
        for name, (option, factor) in EQUIVALENTS.items()
        if (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES[PRIORITY]
        if name not in ZERO_IS_NO_LIMIT or settings.getint(name)
    }
    if settings.getdict("DOWNLOADER_MIDDLEWARES").get(ROBOTS_MIDDLEWARE, True) is None:
        defaults["respect_robots_txt"] = False
    return defaults
