"""Files, processes and locks of the operating system."""
