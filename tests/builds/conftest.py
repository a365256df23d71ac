import pytest

from tests.builds.folder import Folder


@pytest.fixture
def folder(crawl, tmp_path):
    return Folder(crawl, tmp_path / "public")
