import subprocess
import sys


def loaded_by(*modules):
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_package_and_media_types_are_imported_without_a_converter():
    loaded = loaded_by("sitecrawl.convert", "sitecrawl.convert.media")
    assert loaded.isdisjoint({"sitecrawl.convert.html", "sitecrawl.convert.documents", "turbohtml"})


def test_the_converters_are_imported_without_heavy_libraries():
    loaded = loaded_by("sitecrawl.convert.html", "sitecrawl.convert.text", "sitecrawl.convert.documents")
    assert loaded.isdisjoint({"asyncio", "scrapy", "yaml", "liteparse", "anydoc"})
