import random
import tempfile

import pytest

from sitecrawl.crawl import spool
from sitecrawl.crawl.spool import Spool
from sitecrawl.errors import StoreError


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(spool, "PART_BYTES", 50 * spool.ROW_BYTES)
    monkeypatch.setattr(spool, "BLOCKS_IN_A_PART", 7)


@pytest.mark.parametrize("seed", range(40))
def test_rows_come_back_in_order_however_they_were_added(seed):
    chance, rows, sorter = random.Random(seed), [], Spool()
    for _ in range(chance.randrange(30)):
        batch = [(f"é{chance.randrange(200)}", chance.random() < 0.5) for _ in range(chance.randrange(40))]
        sorter.add(sorted(batch) if seed % 2 else batch, chance.randrange(5000))
        rows += batch
    for _ in range(2):
        assert list(sorter.sorted()) == sorted(rows)
    sorter.close()


def test_an_unusable_temporary_folder_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(StoreError, match="temporary folder"):
        Spool().add([(n,) for n in range(100)])
