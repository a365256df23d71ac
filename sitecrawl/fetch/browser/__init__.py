"""Renders the pages that need their scripts, in Chromium."""
