"""Scrapy middlewares, and the download handler behind them."""
