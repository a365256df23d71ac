"""Builds the egg that scrapyd-deploy uploads. Everything else is built from pyproject.toml alone."""

import runpy
import sys
import tempfile
import tomllib
from pathlib import Path

from setuptools import Distribution, find_packages, setup

EGG_COMMANDS = {"clean", "bdist_egg", "bdist_uberegg"}


class Egg(Distribution):
    def parse_config_files(self, *_: object, **__: object) -> None:
        """Scrapyd often comes with a setuptools that is too old for our pyproject.toml."""


def build_egg() -> None:
    package_data = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["tool"]["setuptools"][
        "package-data"
    ]
    with tempfile.TemporaryDirectory() as scratch:  # the checkout stays clean
        setup(
            distclass=Egg,
            name="sitecrawl",
            version=runpy.run_path("sitecrawl/version.py")["__version__"],
            packages=find_packages(include=["sitecrawl*"]),
            package_data={"": package_data["*"]},
            package_dir={"": "deploy", "sitecrawl": "sitecrawl"},
            py_modules=["sitecrawl_egg"],
            entry_points={"scrapy": ["settings = sitecrawl_egg"]},
            options={"build": {"build_base": f"{scratch}/build"}, "egg_info": {"egg_base": scratch}},
        )


if EGG_COMMANDS.intersection(sys.argv):
    build_egg()
else:
    setup()
