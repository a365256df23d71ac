"""The version. It has its own module so that any layer can import it without the package's public API."""

__version__ = "0.3.0"
