import ssl
from types import SimpleNamespace

import pytest
import trustme
from tenacity import wait_fixed

from sitecrawl.config import Options
from sitecrawl.search import calls
from sitecrawl.store import SiteStore, open_store
from tests import services
from tests.search.engines import AzureEngine, OpenSearchEngine, PostgreSQLEngine


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(calls, "BACKOFF", wait_fixed(0.001))


@pytest.fixture
def options(tmp_path):
    return Options(out=tmp_path, site="example.com")


@pytest.fixture
def local_site(options):
    """For what does not depend on the back end. It lies where the commands look for it."""
    with open_store(options.store_location) as store:
        yield SiteStore(store, "example.com")


@pytest.fixture(scope="session")
def opensearch_server():
    with services.opensearch() as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_server():
    with services.postgresql() as server:
        yield server


@pytest.fixture
def opensearch(opensearch_server):
    """Its tests need the mark xdist_group("opensearch"), so that only one worker starts the server."""
    engine = OpenSearchEngine(opensearch_server)
    yield engine
    engine.drop()


@pytest.fixture
def postgresql(postgresql_server):
    return PostgreSQLEngine(postgresql_server)


@pytest.fixture(
    params=["azure", pytest.param("opensearch", marks=pytest.mark.xdist_group("opensearch")), "postgresql"]
)
def engine(request):
    """Each kind of search server, with no index yet."""
    found = request.getfixturevalue(request.param)
    return AzureEngine(found) if request.param == "azure" else found


@pytest.fixture
def private_authority(tmp_path):
    """`tls` serves a certificate for 127.0.0.1, and `file` holds the authority that signed it."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return SimpleNamespace(tls=tls, file=str(tmp_path / "authority.pem"))
