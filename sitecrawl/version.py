"""The version, apart from the package's front door so that any module can import it."""

__version__ = "0.3.0"
