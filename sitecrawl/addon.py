"""The Scrapy settings that our spiders bring with them, also into another project.

They take the priority of an add-on, so a project's settings and `-s` still win.
"""

from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.settings.default_settings import RETRY_EXCEPTIONS

from sitecrawl.config import Options

PRIORITY = "addon"
STOCK = "scrapy.downloadermiddlewares"

DOWNLOADING: dict[str, dict[str, Any]] = {
    "DOWNLOAD_HANDLERS": {
        **dict.fromkeys(("http", "https"), "sitecrawl.fetch.http.HttpHandler"),
        **dict.fromkeys(("data", "file", "ftp", "s3")),  # a sitemap must not be able to read local files
    },
    "DOWNLOADER_MIDDLEWARES": {
        "sitecrawl.middlewares.scope.ScopeMiddleware": 60,
        f"{STOCK}.robotstxt.RobotsTxtMiddleware": None,
        "sitecrawl.middlewares.robots.RobotsMiddleware": 100,
        f"{STOCK}.retry.RetryMiddleware": None,
        "sitecrawl.middlewares.retry.BackoffMiddleware": 550,
        f"{STOCK}.redirect.RedirectMiddleware": None,
        "sitecrawl.middlewares.redirect.RedirectMiddleware": 600,
        f"{STOCK}.cookies.CookiesMiddleware": None,
        "sitecrawl.middlewares.cookies.CookiesMiddleware": 700,
        f"{STOCK}.stats.DownloaderStats": None,
        "sitecrawl.middlewares.stats.DownloaderStats": 850,
    },
    "EXTENSIONS": {  # both would open a port that runs Python
        "scrapy.extensions.telnet.TelnetConsole": None,
        "scrapy.extensions.remote_control.RemoteControl": None,
    },
}
CRAWLING: dict[str, dict[str, Any]] = {
    "ITEM_PIPELINES": {
        "sitecrawl.pipelines.content.ContentPipeline": 100,
        "sitecrawl.pipelines.dedupe.DedupePipeline": 700,
        "sitecrawl.pipelines.store.StorePipeline": 800,
        "sitecrawl.pipelines.sitemap.SitemapPipeline": 900,
    },
    "EXTENSIONS": {
        "scrapy.extensions.feedexport.FeedExporter": None,
        "sitecrawl.extensions.feeds.PageFeedExporter": 0,
        "sitecrawl.extensions.progress.Progress": 0,
        "sitecrawl.extensions.telemetry.Telemetry": 0,
        "sitecrawl.extensions.webhook.Webhook": 0,
    },
    "FEED_EXPORTERS": {"xml": "sitecrawl.extensions.feeds.XmlExporter"},
}
# These act only on a subclass's own requests, but every response would pass through them.
IDLE_WITHOUT_CALLBACKS: dict[str, dict[str, Any]] = {
    "DOWNLOADER_MIDDLEWARES": {f"{STOCK}.offsite.OffsiteMiddleware": None},
    "SPIDER_MIDDLEWARES": {
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware": None,
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware": None,
    },
}

# Scrapy settings that mean the same as an option: the option's name, and the factor between their units.
EQUIVALENTS = {
    "USER_AGENT": ("user_agent", None),
    "ROBOTSTXT_OBEY": ("respect_robots_txt", None),
    "CONCURRENT_REQUESTS_PER_DOMAIN": ("max_concurrency", None),
    "DOWNLOAD_TIMEOUT": ("fetch_timeout_seconds", None),
    "DOWNLOAD_MAXSIZE": ("max_page_bytes", None),
    "DOWNLOAD_DELAY": ("throttle_milliseconds", 1000),
}


def option_defaults(settings: BaseSettings) -> dict[str, Any]:
    """Take the defaults of options from the Scrapy settings that a user has set."""
    return {
        option: settings.getfloat(name) * factor if factor else settings[name]
        for name, (option, factor) in EQUIVALENTS.items()
        if (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES[PRIORITY]
        if name != "DOWNLOAD_MAXSIZE" or settings.getint(name)  # Scrapy's "no limit" keeps ours
    }


def install(settings: BaseSettings, components: dict[str, dict[str, Any]]) -> None:
    for name, entries in components.items():
        for key, value in entries.items():
            if value is None:  # Scrapy would import a component even to disable it
                settings[f"{name}_BASE"].pop(key, None)
            elif key not in settings[name]:
                settings[name].set(key, value, PRIORITY)


def configure(settings: BaseSettings, options: Options) -> None:
    install(settings, DOWNLOADING)
    defaults = {
        "CONCURRENT_REQUESTS": max(16, 2 * options.max_concurrency),
        "DEFAULT_REQUEST_HEADERS": {
            "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
        },
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "DOWNLOAD_WARNSIZE": 0,
        "HTTPCACHE_IGNORE_HTTP_CODES": [304],  # it answers one request, not every one for that URL
        # Naming the errors of the handler that we do not use would import it.
        "RETRY_EXCEPTIONS": [each for each in RETRY_EXCEPTIONS if "http11" not in str(each)],
        "RETRY_GIVE_UP_LOG_LEVEL": "DEBUG",  # each failure is logged once, with its outcome
        # The frontier has the order; Scrapy's default queue would reverse it.
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
        # These three cost more time than the download itself. Extraction finds meta refreshes.
        "CONCURRENT_ITEMS": 1,
        "METAREFRESH_ENABLED": False,
        "WARN_ON_GENERATOR_RETURN_VALUE": False,
    }
    settings.setdict(defaults, PRIORITY)
    # The options have the last word here, having taken their defaults from these settings.
    decided = {
        "USER_AGENT": options.user_agent,
        "DOWNLOAD_TIMEOUT": options.fetch_timeout_seconds,
        "DOWNLOAD_MAXSIZE": options.max_page_bytes,
        "DOWNLOAD_DELAY": 0,  # the pacer keeps the gaps, for each host and port
        "CONCURRENT_REQUESTS_PER_DOMAIN": settings.getint("CONCURRENT_REQUESTS") or options.max_concurrency,
        "JOBDIR": None,  # the store keeps the state of a run
    }
    settings.setdict(decided, "cmdline")
