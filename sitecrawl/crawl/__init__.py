"""A run, from its sitemaps to its report. `visit` has the path of one URL, and `run` that of the whole."""
