"""Finds the site files that a path names."""

from pathlib import Path

from sitecrawl.errors import UsageError

SUFFIXES = (".yaml", ".yml", ".json")


def site_files(path: Path) -> list[Path]:
    """The file itself, or those directly in a folder, by name."""
    if not path.is_dir():
        return [path]
    named = (each for each in path.iterdir() if each.suffix.lower() in SUFFIXES)
    if files := sorted(each for each in named if not each.name.startswith(".") and not each.is_dir()):
        return files
    raise UsageError(f"{path} holds no site files ({', '.join(SUFFIXES)})")
