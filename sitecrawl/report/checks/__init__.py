"""The checks of the audit. Each reads the store and writes to a collector."""
