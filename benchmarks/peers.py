"""The peers, each as its own documentation would have it used: `peers.py NAME SITEMAP_URL`.

Each prints how many pages or URLs it got.
"""

import asyncio
import gzip
import os
import sys
from urllib.request import urlopen

CONNECTIONS = 32


def run_sitemap_spider(url, parse, **settings):
    from scrapy.crawler import CrawlerProcess
    from scrapy.spiders import SitemapSpider

    spider = type("Peer", (SitemapSpider,), {"name": "peer", "sitemap_urls": [url], "parse": parse})
    limits = {"CONCURRENT_REQUESTS": CONNECTIONS, "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS}
    process = CrawlerProcess({"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, **limits, **settings})
    process.crawl(crawler := process.create_crawler(spider))
    process.start()
    return crawler.stats.get_value("response_received_count")


def scrapy_download(url):
    return run_sitemap_spider(url, lambda self, response: None)


def scrapy_trafilatura(url):
    import trafilatura

    def parse(self, response):
        yield {"url": response.url, "markdown": trafilatura.extract(response.text, output_format="markdown")}

    return run_sitemap_spider(url, parse, FEEDS={os.devnull: {"format": "jsonlines"}})


def scrapy_parser(url):
    from scrapy.utils.sitemap import Sitemap

    children = [entry["loc"] for entry in Sitemap(urlopen(url).read())]
    return sum(1 for child in children for _ in Sitemap(gzip.decompress(urlopen(child).read())))


def ultimate_sitemap_parser(url):
    from usp.fetch_parse import SitemapFetcher

    return sum(1 for _ in SitemapFetcher(url, recursion_level=0).sitemap().all_pages())


def crawlee_download(url):
    from crawlee import ConcurrencySettings
    from crawlee.crawlers import HttpCrawler
    from crawlee.storage_clients import MemoryStorageClient
    from lxml import etree

    def locations(sitemap):
        return [loc.text for loc in etree.parse(urlopen(sitemap)).iter("{*}loc")]

    async def handle(context):
        await context.http_response.read()

    async def crawl():
        crawler = HttpCrawler(
            request_handler=handle,
            storage_client=MemoryStorageClient(),
            configure_logging=False,
            concurrency_settings=ConcurrencySettings(
                CONNECTIONS, CONNECTIONS, desired_concurrency=CONNECTIONS
            ),
        )
        return await crawler.run([page for child in locations(url) for page in locations(child)])

    return asyncio.run(crawl()).requests_finished


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2]))
