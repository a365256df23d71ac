"""Scrapy item pipelines, in the order that a page passes them: content, dedupe, store, sitemap."""
