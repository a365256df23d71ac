"""The Scrapy components and settings that our spiders bring with them, also into another project.

They take the priority of an add-on, so a project's settings and `-s` still win.
"""

from typing import Any

from scrapy.settings import BaseSettings
from scrapy.settings.default_settings import RETRY_EXCEPTIONS

from sitecrawl.config import Options

PRIORITY = "addon"
STOCK = "scrapy.downloadermiddlewares"
ROBOTS_MIDDLEWARE = f"{STOCK}.robotstxt.RobotsTxtMiddleware"
HANDLER = "sitecrawl.middlewares.handler.DownloadHandler"

PIPELINE_MANAGER = "sitecrawl.pipelines.manager.PipelineManager"

# For every spider of ours.
DOWNLOADING: dict[str, dict[str, Any]] = {
    "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "ftp", "s3")),  # no sitemap may read local files
    "DOWNLOADER_MIDDLEWARES": {
        "sitecrawl.middlewares.policy.ScopeMiddleware": 60,
        "sitecrawl.middlewares.policy.RobotsMiddleware": 100,
        "sitecrawl.middlewares.retry.BackoffMiddleware": 550,
        "sitecrawl.middlewares.stand_in.StandInMiddleware": 560,
        "sitecrawl.middlewares.policy.RedirectMiddleware": 600,
        "sitecrawl.middlewares.cookies.CookiesMiddleware": 700,
        "sitecrawl.middlewares.session.SessionMiddleware": 720,
        "sitecrawl.middlewares.policy.ProxyMiddleware": 750,
        "sitecrawl.middlewares.speed.DownloaderStats": 850,
    },
    "EXTENSIONS": {
        # Both would open a port that runs Python.
        "scrapy.extensions.telnet.TelnetConsole": None,
        "scrapy.extensions.remote_control.RemoteControl": None,
    },
}
# Each of ours stands in for one of Scrapy's, and is switched off when a project switches that one off.
REPLACES = {
    "sitecrawl.middlewares.policy.RobotsMiddleware": ROBOTS_MIDDLEWARE,
    "sitecrawl.middlewares.retry.BackoffMiddleware": f"{STOCK}.retry.RetryMiddleware",
    "sitecrawl.middlewares.policy.RedirectMiddleware": f"{STOCK}.redirect.RedirectMiddleware",
    "sitecrawl.middlewares.cookies.CookiesMiddleware": f"{STOCK}.cookies.CookiesMiddleware",
    "sitecrawl.middlewares.policy.ProxyMiddleware": f"{STOCK}.httpproxy.HttpProxyMiddleware",
    "sitecrawl.middlewares.speed.DownloaderStats": f"{STOCK}.stats.DownloaderStats",
    "sitecrawl.extensions.feeds.PageFeedExporter": "scrapy.extensions.feedexport.FeedExporter",
}
# For those that have a run.
CRAWLING: dict[str, dict[str, Any]] = {
    "ITEM_PIPELINES": {
        "sitecrawl.pipelines.content.ContentPipeline": 100,
        "sitecrawl.pipelines.dedupe.DedupePipeline": 700,
        "sitecrawl.pipelines.store.StorePipeline": 800,
        "sitecrawl.pipelines.sitemap.SitemapPipeline": 900,
    },
    "EXTENSIONS": {
        "sitecrawl.extensions.feeds.PageFeedExporter": 0,
        "sitecrawl.extensions.progress.Progress": 0,
        "sitecrawl.extensions.telemetry.Telemetry": 0,
    },
    "SPIDER_MIDDLEWARES": {"sitecrawl.middlewares.speed.BurstMiddleware": -1},  # after all others
    "FEED_EXPORTERS": {"xml": "sitecrawl.extensions.feeds.XmlExporter"},
}
# These act only on a subclass's own requests, but every response would pass through them.
IDLE_WITHOUT_CALLBACKS: dict[str, dict[str, Any]] = {
    "DOWNLOADER_MIDDLEWARES": {f"{STOCK}.offsite.OffsiteMiddleware": None},
    "SPIDER_MIDDLEWARES": {
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware": None,
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": None,
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware": None,
    },
}


def install(settings: BaseSettings, components: dict[str, dict[str, Any]]) -> None:
    for name, entries in components.items():
        chosen, base = settings[name], settings[f"{name}_BASE"]
        for key, value in entries.items():
            if stock := REPLACES.get(key):
                base.pop(stock, None)
                if stock in chosen:  # the project has moved it, or switched it off
                    value = chosen.pop(stock)
            if value is None and not stock:  # Scrapy would import a component even to disable it
                base.pop(key, None)
            elif key not in chosen:
                chosen.set(key, value, PRIORITY)


def put_handler_in_front(settings: BaseSettings) -> list[tuple[str, Any]]:
    """Our handler keeps the pace and the address rule, so a project's own goes behind it. Return those."""
    handlers = settings["DOWNLOAD_HANDLERS"]
    own = [(scheme, handlers[scheme]) for scheme in ("http", "https") if handlers.get(scheme)]
    handlers.update(dict.fromkeys(("http", "https"), HANDLER), "cmdline")
    # Ours renders with scrapy-playwright already.
    return [(scheme, path) for scheme, path in own if "scrapy_playwright" not in str(path)]


def configure(settings: BaseSettings, options: Options) -> None:
    defaults = {
        # This includes requests that only wait for their host's turn, and those must not hold up other hosts.
        "CONCURRENT_REQUESTS": max(1024, 2 * options.max_concurrency),
        "DEFAULT_REQUEST_HEADERS": {
            "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
        },
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "DOWNLOAD_WARNSIZE": 0,
        "HTTPCACHE_IGNORE_HTTP_CODES": [304],  # a cached 304 would be replayed to unconditional requests
        # Without the errors of Twisted's HTTP handler, which we do not use and which is slow to import.
        "RETRY_EXCEPTIONS": [each for each in RETRY_EXCEPTIONS if "http11" not in str(each)],
        "RETRY_GIVE_UP_LOG_LEVEL": "DEBUG",  # each failure is logged once, with its outcome
        # The frontier has the order; Scrapy's default queue would reverse it.
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
        "STATS_CLASS": "sitecrawl.middlewares.speed.StatsCollector",
        # These three cost more time than the download itself. Extraction finds meta refreshes.
        "CONCURRENT_ITEMS": 1,
        "METAREFRESH_ENABLED": False,
        "WARN_ON_GENERATOR_RETURN_VALUE": False,
    }
    settings.setdict(defaults, PRIORITY)
    # The options overrule these settings, from which they have taken their defaults.
    decided = {
        "USER_AGENT": options.user_agent,
        "DOWNLOAD_TIMEOUT": options.fetch_timeout_seconds,
        "DOWNLOAD_MAXSIZE": options.max_page_bytes,
        "DOWNLOAD_DELAY": 0,  # the pacer keeps the gaps, for each host and port
        "CONCURRENT_REQUESTS_PER_DOMAIN": settings.getint("CONCURRENT_REQUESTS") or options.max_concurrency,
        "JOBDIR": None,  # the store keeps the state of a run
    }
    settings.setdict(decided, "cmdline")
