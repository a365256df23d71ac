# Keep an Azure AI Search index in step with a site:
#
#   export SITECRAWL_AZURE_SEARCH_KEY=...    # leave it unset to sign in with Entra ID
#   sitecrawl crawl --config pipelines-config/azure-search.yaml
#   sitecrawl search contoso "pricing" --config pipelines-config/azure-search.yaml
#
# docs/search-servers.md describes the fields, and what Entra ID and vectors need.
metadata:
  name: contoso
spec:
  url: https://contoso.com/sitemap.xml
  crawl:
    azureSearchEndpoint: https://contoso.search.windows.net
    azureSearchIndex: sitecrawl
    documentIdPrefix: contoso
    tags: [website]
    metadata: {audience: public}
