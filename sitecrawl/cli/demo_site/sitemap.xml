<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>ORIGIN/</loc><priority>1.0</priority></url>
  <url><loc>ORIGIN/install.html</loc><lastmod>2026-03-01</lastmod></url>
  <url><loc>ORIGIN/install.html?ref=home</loc></url>
  <url><loc>ORIGIN/start</loc></url>
  <url><loc>ORIGIN/settings.html</loc><changefreq>monthly</changefreq></url>
  <url><loc>ORIGIN/news.html</loc><changefreq>daily</changefreq></url>
  <url><loc>ORIGIN/draft.html</loc></url>
  <url><loc>ORIGIN/admin</loc></url>
</urlset>
