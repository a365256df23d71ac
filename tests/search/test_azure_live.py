"""Runs against a real service when AZURE_SEARCH_TEST_ENDPOINT and AZURE_SEARCH_TEST_KEY are set."""

import os
import time
import uuid

import pytest
from azure.core.credentials import AzureKeyCredential
from azure.search.documents.indexes import SearchIndexClient

from sitecrawl.config import Options
from sitecrawl.search import SyncResult, sync_after_run
from tests.search.pages import put, remove, search, sections
from tests.services import wait_until


@pytest.fixture(params=["stand-in", "real"])
def service(request):
    """Options for a new index, which is deleted afterwards."""
    if request.param == "stand-in":
        endpoint, key = request.getfixturevalue("azure").options().values()
    else:
        endpoint, key = (os.environ.get(f"AZURE_SEARCH_TEST_{name}") for name in ("ENDPOINT", "KEY"))
        if not (endpoint and key):
            pytest.skip("AZURE_SEARCH_TEST_ENDPOINT and AZURE_SEARCH_TEST_KEY are not set")
    name = f"sitecrawl-test-{uuid.uuid4().hex}"
    yield Options(azure_search_endpoint=endpoint, azure_search_key=key, azure_search_index=name)
    with SearchIndexClient(endpoint, AzureKeyCredential(key)) as client:
        client.delete_index(name)


def test_a_page_is_written_found_shrunk_and_removed(local_site, service):
    def shows(count):
        time.sleep(0.1)  # the service shows a write a moment after it acknowledges it
        return len(search(local_site, service, "text")) == count

    put(local_site, "a", sections("ant", "bee", "cat"), tags=["t"], metadata={"n": 1})
    assert sync_after_run(local_site, service) == SyncResult(written=3)
    wait_until(lambda: shows(3), "three chunks")
    (hit,) = search(local_site, service, "bee")
    assert (hit.headings, hit.tags, hit.metadata) == (["About bee"], ["t"], {"n": 1})
    assert sync_after_run(local_site, service) == SyncResult()

    put(local_site, "a", sections("bee"), tags=["t"], metadata={"n": 1})
    assert sync_after_run(local_site, service) == SyncResult(written=1, deleted=2)  # its position moved
    wait_until(lambda: shows(1), "one chunk")

    remove(local_site, "a")
    assert sync_after_run(local_site, service) == SyncResult(deleted=1)
    wait_until(lambda: shows(0), "no chunk")
