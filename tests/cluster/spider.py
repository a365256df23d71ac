"""The workers' spider in the tests. Only a runner's child imports it."""

import os

from scrapy import signals

from sitecrawl.cluster import turns
from sitecrawl.cluster.spider import StepSpider

# Otherwise a slow test machine would pass for a slow site, which is left to one worker.
turns.SLOW_PAGES_PER_SECOND = 0


class WatchedSpider(StepSpider):
    """Logs where its turn runs, for `Worker.crawls`."""

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.opened, signals.spider_opened)
        return spider

    def opened(self):
        again = ", as a repeat" if self._assignment.is_repeat else ""
        os.write(2, f"A turn began in {os.getpid()}{again}\n".encode())

    def closed(self, reason):
        os.write(2, f"A turn ended in {os.getpid()}\n".encode())
