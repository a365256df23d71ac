"""Extraction in worker processes, on every core and away from the reactor."""
