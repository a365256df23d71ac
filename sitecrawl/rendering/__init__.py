"""Chromium, for the pages that have no content until their scripts run."""
