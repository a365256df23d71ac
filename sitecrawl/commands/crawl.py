"""`scrapy crawl`, with our exit codes and a summary."""

import argparse
import logging
import sys

from scrapy.commands import crawl

from sitecrawl.errors import SitecrawlError, UsageError
from sitecrawl.system.processes import tune_process


class Command(crawl.Command):
    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        tune_process()

        from sitecrawl.runner.launch import speak_plainly

        super().process_options(args, opts)
        assert self.settings is not None
        try:
            speak_plainly(self.settings)
        except UsageError as error:
            print(f"sitecrawl: {error}", file=sys.stderr)
            sys.exit(error.exit_code)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from sitecrawl.runner.launch import announce, run_crawler
        from sitecrawl.spiders.sitemap import SitemapSpider

        assert self.crawler_process
        loader = self.crawler_process.spider_loader
        try:
            if len(args) == 1 and args[0] not in loader.list():
                raise UsageError(f"no spider {args[0]}; the project has: {', '.join(sorted(loader.list()))}")
            if len(args) != 1 or not issubclass(loader.load(args[0]), SitemapSpider):
                super().run(args, opts)
                return
            crawler = self.crawler_process.create_crawler(args[0])
            self.exitcode = announce(run_crawler(self.crawler_process, crawler, opts.spargs))
        except SitecrawlError as error:
            if self.crawler_process.settings["LOG_FILE"]:
                logging.getLogger("sitecrawl").error("%s", error)
            print(f"sitecrawl: {error}", file=sys.stderr)
            self.exitcode = error.exit_code
