"""The peers, each as its own documentation would have it used: `peers.py NAME URL`.

Each prints how many pages or URLs it got.
"""

import asyncio
import gzip
import os
import re
import sys
from urllib.request import urlopen

CONNECTIONS = 32


def run_sitemap_spider(url, parse, **settings):
    from scrapy.spiders import SitemapSpider

    spider = type("Peer", (SitemapSpider,), {"name": "peer", "sitemap_urls": [url], "parse": parse})
    return run_spider(spider, **settings)


def run_spider(spider, **settings):
    from scrapy.crawler import CrawlerProcess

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


def scrapy_links(url):
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import CrawlSpider, Rule

    rules = [Rule(LinkExtractor(allow=f"^{re.escape(url)}"), follow=True)]
    return run_spider(type("Peer", (CrawlSpider,), {"name": "peer", "start_urls": [url], "rules": rules}))


def scrapy_parser(url):
    from scrapy.utils.sitemap import Sitemap

    children = [entry["loc"] for entry in Sitemap(urlopen(url).read())]
    return sum(1 for child in children for _ in Sitemap(gzip.decompress(urlopen(child).read())))


def ultimate_sitemap_parser(url):
    from usp.fetch_parse import SitemapFetcher

    return sum(1 for _ in SitemapFetcher(url, recursion_level=0).sitemap().all_pages())


def run_crawlee(crawler_class, handle, start_urls):
    from crawlee import ConcurrencySettings
    from crawlee.storage_clients import MemoryStorageClient

    async def crawl():
        crawler = crawler_class(
            request_handler=handle,
            storage_client=MemoryStorageClient(),
            configure_logging=False,
            concurrency_settings=ConcurrencySettings(
                CONNECTIONS, CONNECTIONS, desired_concurrency=CONNECTIONS
            ),
        )
        return await crawler.run(start_urls)

    return asyncio.run(crawl()).requests_finished


def listed_pages(index):
    def locations(sitemap):
        return re.findall("<loc>(.*?)</loc>", urlopen(sitemap).read().decode())

    return [page for child in locations(index) for page in locations(child)]


def crawlberg_markdown(url):
    import crawlberg

    config = crawlberg.CrawlConfig(
        max_concurrent=CONNECTIONS,
        rate_limit_ms=0,
        ssrf=crawlberg.SsrfPolicy(deny_private=False),
        browser=crawlberg.BrowserConfig(mode="never"),
    )
    found = asyncio.run(crawlberg.batch_scrape(crawlberg.create_engine(config), listed_pages(url)))
    return sum(bool(each.result and each.result.markdown) for each in found.results)


def crawlee_download(url):
    from crawlee.crawlers import HttpCrawler

    async def handle(context):
        await context.http_response.read()

    return run_crawlee(HttpCrawler, handle, listed_pages(url))


def crawlee_links(url):
    from crawlee.crawlers import ParselCrawler

    async def handle(context):
        await context.enqueue_links(include=[re.compile(rf"{re.escape(url)}[^#]*\.html")])

    return run_crawlee(ParselCrawler, handle, [url])


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2]))
