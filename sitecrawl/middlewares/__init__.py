"""Scrapy downloader middlewares, and the download handler behind them."""
