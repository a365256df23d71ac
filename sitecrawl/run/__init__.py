"""The rules of a run, from frontier to finish. Nothing here knows of Scrapy."""
