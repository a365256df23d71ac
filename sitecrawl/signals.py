"""Scrapy signals of our own."""

run_finished = object()  # report: dict, also after a failure; handlers may be coroutines

# These are internal.
sitemap_read = object()  # file: SitemapFile, after it was read or has failed
downloads_aborted = object()  # a stopping crawl will not wait for its downloads any longer
