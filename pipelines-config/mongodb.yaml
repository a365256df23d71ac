# A nightly crawl into MongoDB. A URI that holds a password belongs in SITECRAWL_STORE, which beats this file.
#   sitecrawl crawl --config pipelines-config/mongodb.yaml
metadata:
  name: example
spec:
  url: https://example.com/sitemap.xml
  crawl:
    store: mongodb://localhost:27017/sitecrawl
    refresh: lastmod
