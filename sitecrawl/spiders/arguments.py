"""From a spider's arguments, class attributes and settings to its options."""

import inspect
import os
from typing import Any

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from sitecrawl import urls
from sitecrawl.components import PRIORITY, ROBOTS_MIDDLEWARE
from sitecrawl.config import OPTIONS, PREFIX, Options, load_options, named_in
from sitecrawl.errors import UsageError

# A subclass may have an attribute of its own with such a name. It counts only if it fits the option.
COMMON_NAMES = ("audit", "documents", "fields", "login", "search_url")
# The Scrapy settings that mean the same as an option: its name, and the factor between their units.
EQUIVALENTS = {
    "USER_AGENT": ("user_agent", None),
    "ROBOTSTXT_OBEY": ("respect_robots_txt", None),
    "CONCURRENT_REQUESTS_PER_DOMAIN": ("max_concurrency", None),
    "DOWNLOAD_TIMEOUT": ("fetch_timeout_seconds", None),
    "DOWNLOAD_MAXSIZE": ("max_page_bytes", None),
    "DOWNLOAD_DELAY": ("throttle_milliseconds", 1000),
    "DEPTH_LIMIT": ("max_link_depth", None),
}
CMDLINE = SETTINGS_PRIORITIES["cmdline"]
ZERO_IS_NO_LIMIT = ("DOWNLOAD_MAXSIZE", "DEPTH_LIMIT")  # there a 0 leaves our default in force


def split(spider_class: type[Spider], arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments for the spider's constructor, and those that must be options."""

    def is_own(name: str) -> bool:
        is_attribute = hasattr(spider_class, name) and not callable(getattr(spider_class, name))
        is_declared = is_attribute or name in inspect.signature(spider_class.__init__).parameters
        return name.startswith("_") or (is_declared and name not in OPTIONS)  # Scrapyd adds _job and _version

    own = {name: value for name, value in arguments.items() if is_own(name)}
    return own, {name: value for name, value in arguments.items() if name not in own}


def read_options(spider: Any, given: dict[str, Any]) -> Options:
    domains = getattr(spider, "allowed_domains", None) or ()
    defaults = _defaults_from(spider.settings) | {
        "url": next(iter(spider.sitemap_urls), None),
        "allowed_hosts": [host for domain in domains for host in (domain, f"*.{domain}")] or None,
    }
    if hasattr(spider, "download_delay"):
        defaults["throttle_milliseconds"] = float(spider.download_delay) * 1000
    # A setting that is named like a variable counts as an argument after -s, and otherwise as that variable.
    ours = {name: spider.settings[name] for name in spider.settings if name.startswith(PREFIX)}
    flags = {name: ours.pop(name) for name in list(ours) if spider.settings.getpriority(name) >= CMDLINE}
    defaults |= _class_options(spider)
    options = load_options(named_in(flags) | given, defaults=defaults, environ=ours | dict(os.environ))
    if not options.url:
        raise UsageError("url is required: a sitemap, robots.txt, home page or domain")
    if agent := spider.settings["ROBOTSTXT_USER_AGENT"]:
        return options.model_copy(update={"robots_user_agent": agent})
    return options


def show_options(spider: Spider, options: Options) -> None:
    """Give a subclass's attributes the values that are in force, as -a does in Scrapy."""
    vars(spider).update({name: getattr(options, name) for name in _class_options(spider)})


def start_addresses(spider: Any) -> list[str]:
    """The start URL, and the rest of `sitemap_urls` unless an argument has replaced them."""
    first, *others = spider.sitemap_urls or [None]
    is_replaced = not first or spider.options.url != load_options({"url": first}, environ={}).url
    return [spider.options.url, *(() if is_replaced else map(urls.normalize, others))]


def _class_options(spider: Spider) -> dict[str, Any]:
    """The options that a subclass has as attributes. A method, such as `render`, is none."""
    values = {name: getattr(spider, name) for name in OPTIONS if hasattr(type(spider), name)}
    values = {
        name: value for name, value in values.items() if name not in COMMON_NAMES or _is_valid(name, value)
    }
    return {name: value for name, value in values.items() if value is not None and not callable(value)}


def _is_valid(name: str, value: Any) -> bool:
    try:
        Options.model_validate({name: value})
    except ValueError:
        return False
    return not str(value).startswith(("http", "/"))  # a site's own search page is no index


def _defaults_from(settings: BaseSettings) -> dict[str, Any]:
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
