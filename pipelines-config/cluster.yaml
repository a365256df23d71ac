# A large site of your own, crawled on a cluster (see docs/cluster.md):
#
#   export SITECRAWL_BROKER=redis://localhost:6379/0 SITECRAWL_STORE=mongodb://localhost:27017/sitecrawl
#   sitecrawl worker &                                # on each machine
#   sitecrawl submit pipelines-config/cluster.yaml    # or a folder of such files
metadata:
  name: example
spec:
  url: https://example.com/sitemap.xml
  crawl:
    # Both limits hold for all the workers together. With the defaults, one process keeps up.
    maxConcurrency: 64
    throttleMilliseconds: 2
    refresh: lastmod
