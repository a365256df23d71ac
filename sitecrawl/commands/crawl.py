"""`scrapy crawl`, with our exit codes and a summary."""

import argparse
import logging
import sys

from scrapy.commands import crawl

from sitecrawl.errors import SitecrawlError
from sitecrawl.tuning import tune_process


class Command(crawl.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        tune_process()

        from sitecrawl.launch import speak_plainly

        super().process_options(args, opts)
        assert self.settings is not None
        speak_plainly(self.settings)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from sitecrawl.launch import announce, run_crawler
        from sitecrawl.spiders.sitemap import SitemapSpider

        assert self.crawler_process
        loader = self.crawler_process.spider_loader
        if (
            len(args) != 1
            or args[0] not in loader.list()
            or not issubclass(loader.load(args[0]), SitemapSpider)
        ):
            super().run(args, opts)
            return
        try:
            self.exitcode = announce(
                run_crawler(self.crawler_process, self._create_crawler(args[0]), opts.spargs)
            )
        except SitecrawlError as error:
            if self.crawler_process.settings["LOG_FILE"]:
                logging.getLogger("sitecrawl").error("%s", error)
            print(f"sitecrawl: {error}", file=sys.stderr)
            self.exitcode = error.exit_code
