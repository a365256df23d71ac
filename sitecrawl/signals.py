"""Scrapy signals of our own, for extensions."""

sitemap_read = object()  # file: SitemapFile, after it was read or has failed
requests_lost = object()  # error: FetchError, for all of our requests and items that are still awaited
run_settled = object()  # when merges and removals are applied, before search and the report; may be awaited
run_finished = object()  # report: dict, also after a failure; handlers may be coroutines
