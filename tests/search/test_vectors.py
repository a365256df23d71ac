import hashlib
import json
import os
import sys
import threading
from pathlib import Path

import huggingface_hub
import pytest
from filelock import FileLock
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SearchError, UsageError
from sitecrawl.search import SyncResult, adopt, calls, check, sync, sync_after_run
from sitecrawl.search.chunking import hash_of
from sitecrawl.search.embedders import open_embedder
from sitecrawl.search.vectors import Vector, unpack
from tests.search.models import EmbeddingsServer, write_model
from tests.search.pages import finish_run, put, remove, search, sections, url
from tests.website import html, json_lines

MINILM = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture
def server():
    with EmbeddingsServer() as started:
        yield started


@pytest.fixture
def model(tmp_path):
    return str(write_model(tmp_path / "model"))


@pytest.fixture
def served(options, server):
    return options.model_copy(update=server.options)


@pytest.fixture(params=["model", "server"])
def embeddings(request):
    source = request.getfixturevalue(request.param)
    return {"embeddings_model": source} if request.param == "model" else source.options


def fill(site, **options):
    put(site, "garage/a", "Wash the car.", tags=["chores"])
    put(site, "clinic", "See a doctor.")
    put(site, "beach", "Swim in the [sea](https://example.com/car).")
    finish_run(site, **options)


def fill_many(site, count):
    for number in range(count):
        put(site, f"p{number:03}", f"Page {number}.")
    finish_run(site)


def found(site, options, query, **filters):
    return [hit.url.removeprefix(url("")) for hit in search(site, options, query, **filters)]


def test_a_run_embeds_and_later_searches_use_its_model(site, options, embeddings):
    fill(site, **embeddings)
    assert sync_after_run(site, options.model_copy(update=embeddings)) == SyncResult(written=3)
    for query, page in [("automobile", "garage/a"), ("physician", "clinic"), ("ocean", "beach")]:
        assert found(site, options, query)[0] == page


def test_a_crawl_makes_the_search_hybrid(website, crawl, model):
    website.routes |= {"/a": html("One", "Wash the car."), "/b": html("Two", "See a doctor.")}
    website.sitemap(["/a", "/b"])
    assert crawl(embeddings_model=model)["search"]["written"] == 2
    assert json_lines(crawl.cli("search", "physician", "--json").stdout)[0]["title"] == "Two"
    assert crawl(embeddings_model=model)["search"]["written"] == 0


def test_filters_and_phrases_bind_the_nearest_chunks_too(local_site, options, embeddings):
    fill(local_site, **embeddings)
    assert found(local_site, options, "physician", tags=["chores"]) == ["garage/a"]
    assert found(local_site, options, "physician", under="/beach") == ["beach"]
    assert found(local_site, options, 'physician "the car"') == ["garage/a"]
    assert found(local_site, options, "physician", tags=["none"]) == []


def test_a_rare_word_is_not_lost_among_near_chunks(local_site, options, model):
    for number in range(30):
        put(local_site, f"p{number}", sections("this", "that", "more"))
    put(local_site, "rare", "The car shows E4711.")
    finish_run(local_site, embeddings_model=model)
    assert found(local_site, options, "E4711")[0] == "rare"


def test_only_new_text_is_embedded_and_unused_vectors_go(local_site, served, server):
    put(local_site, "a", sections("ant", "bee") + " [A link](https://example.com/target)", title="Bugs")
    put(local_site, "b", "Gone soon.")
    sync(local_site, served)
    assert server.embedded[1] == "Bugs > About bee\n## About bee\n\nText on bee. A link"
    server.embedded.clear()
    put(local_site, "a", sections("cat", "ant"), title="Bugs", tags=["new"])
    remove(local_site, "b")
    assert sync(local_site, served) == SyncResult(written=2, deleted=2)
    assert sync(local_site, served, rebuild=True) == SyncResult(written=2)
    assert sync(local_site, served) == SyncResult()
    assert (len(server.embedded), local_site.table(Vector).count()) == (1, 2)


def test_a_search_catches_up_without_writing_to_the_store(local_site, served, server):
    fill(local_site)
    assert found(local_site, served, "automobile")[0] == "garage/a"
    put(local_site, "garage/a", "Call a physician.")
    put(local_site, "clinic", "Park the car.")
    finish_run(local_site)
    assert found(local_site, served, "automobile")[0] == "clinic"
    assert len(server.embedded) == 3 + 2 + 2  # at first, the edits, and the queries
    assert not local_site.table(Vector).count()


def test_a_search_does_not_wait_for_another_process_to_embed(local_site, served, caplog):
    fill(local_site)
    with FileLock(served.site_folder / ".vectors.lock"):
        assert found(local_site, served, "automobile doctor") == ["clinic"]
    assert "still being embedded" in caplog.text


def test_a_stopped_sync_keeps_its_vectors(local_site, served, server):
    fill_many(local_site, 150)
    stopped = sync_after_run(local_site, served, is_stopping=lambda: bool(local_site.table(Vector).count()))
    assert (stopped.written, stopped.failed) == (60, 90)
    assert "stopped" in stopped.errors[0]
    (served.site_folder / "search.db").unlink()
    assert sync(local_site, served) == SyncResult(written=150)
    assert len(server.embedded) == 150


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_a_server_that_takes_few_inputs_gets_batches_of_that_size(local_site, served, server, status):
    server.refuse = lambda texts: len(texts) > 32 and status
    fill_many(local_site, 300)
    assert sync(local_site, served) == SyncResult(written=300)
    assert len(server.hits) <= 10 + 3


@pytest.mark.parametrize("status", [413, 500])
def test_a_text_that_is_too_long_fails_alone(local_site, served, server, status):
    server.refuse = lambda texts: any(len(text.split()) > 100 for text in texts) and status
    fill_many(local_site, 179)
    put(local_site, "long", "word " * 200)
    result = sync(local_site, served)
    assert (result.written, result.failed) == (179, 1)
    assert result.errors == [
        f"{url('long')}: the embeddings endpoint at {server.host} answered {status}: too much"
    ]
    assert len(server.hits) <= 3 + 2 + 2 * 6  # the later batches keep their size
    assert found(local_site, served, "word")[0] == "long"
    server.refuse = lambda texts: None
    assert sync(local_site, served) == SyncResult(written=1)


def test_a_passing_fault_shrinks_no_batch(local_site, served, server):
    server.refuse = lambda texts: len(server.hits) <= 2 and 500
    fill_many(local_site, 120)
    assert sync(local_site, served) == SyncResult(written=120)
    assert len(server.hits) == 2 + 1 + 2


def test_a_server_that_is_down_fails_the_sync_but_not_a_plain_search(
    local_site, options, served, server, caplog
):
    server.refuse = lambda texts: 500
    fill(local_site, **server.options)
    result = sync_after_run(local_site, served)
    assert (result.written, result.failed, len(result.errors)) == (0, 3, 1)
    assert found(local_site, options, "car") == ["garage/a"]
    assert "by words alone: the embeddings endpoint" in caplog.text
    with pytest.raises(SearchError, match="answered 500"):
        search(local_site, served, "car")


def test_the_model_of_a_sync_lasts_until_it_is_reset(local_site, options, model, server, monkeypatch):
    fill(local_site, **server.options)
    sync(local_site, options)
    monkeypatch.chdir(Path(model).parent)
    assert (
        sync(local_site, adopt(local_site, options.model_copy(update={"embeddings_model": "model"}))).written
        == 3
    )
    monkeypatch.undo()
    assert found(local_site, options, "ocean")[0] == "beach"
    assert len(server.hits) == 1
    finish_run(local_site)
    assert found(local_site, options, "ocean")[0] == "beach"
    finish_run(local_site, reset=["embeddings_model"])
    assert found(local_site, options, "ocean") == []


POOLING, LENGTH = "1_Pooling/config.json", "sentence_bert_config.json"
PROMPTS, TOKENIZER = "config_sentence_transformers.json", "tokenizer_config.json"


def configured(folder, files, **options):
    write_model(folder)
    for file, settings in files.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(json.dumps(settings))
    return open_embedder(Options(embeddings_model=str(folder), **options))


@pytest.mark.parametrize(
    ("files", "meanings"),
    [
        ({}, "car doctor sea"),
        ({POOLING: {"pooling_mode_cls_token": True}}, "car"),
        ({POOLING: {"pooling_mode": "cls"}}, "car"),
        ({POOLING: {"pooling_mode": ["lasttoken"]}}, "sea"),
        ({POOLING: {"pooling_mode": "cls"}, PROMPTS: {"prompts": {"query": "sea "}}}, "sea"),
        # Each part of a long text is pooled by itself, which shows where the text was cut.
        ({POOLING: {"pooling_mode": "cls"}, LENGTH: {"max_seq_length": 2}}, "car sea"),
        ({POOLING: {"pooling_mode": "cls"}, TOKENIZER: {"model_max_length": 2}}, "car sea"),
        ({POOLING: {"pooling_mode": "cls"}, TOKENIZER: {"model_max_length": 10**30}}, "car"),
    ],
)
def test_a_models_own_pooling_length_and_prompts_are_used(tmp_path, files, meanings):
    vector = unpack(configured(tmp_path, files).embed_query("car doctor sea"))
    assert [
        word for word, number in zip(["car", "doctor", "sea"], vector, strict=False) if number
    ] == meanings.split()


def test_an_unknown_pooling_is_refused(tmp_path):
    with pytest.raises(SearchError, match="its pooling_mode is weightedmean"):
        configured(tmp_path, {POOLING: {"pooling_mode": "weightedmean"}})


def test_stored_vectors_are_found_again_unless_they_were_pooled_wrongly(tmp_path):
    """The keys of the first release were made from these four values."""
    weights = hashlib.sha256((write_model(tmp_path / "m") / "onnx/model.onnx").read_bytes()).hexdigest()
    poolings = [{}, {"pooling_mode_cls_token": True}, {"pooling_mode": "mean"}, {"pooling_mode": "cls"}]
    kept = [
        configured(tmp_path / str(number), {POOLING: each}).identity == hash_of(weights, 256, each, "")
        for number, each in enumerate(poolings)
    ]
    assert kept == [True, True, True, False]


def test_the_end_of_a_chunk_beyond_the_models_length_is_embedded(local_site, options, model):
    put(local_site, "a", "So " * 300 + "on.")
    put(local_site, "b", "So " * 300 + "doctor.")
    finish_run(local_site, embeddings_model=model)
    assert found(local_site, options, "physician")[0] == "b"


def test_prefixes_reach_an_endpoint_and_last(local_site, options, server):
    prefixes = {"embeddings_query_prefix": "query: ", "embeddings_document_prefix": "passage: "}
    put(local_site, "a", "A car.")
    for given in ({}, prefixes):
        finish_run(local_site, **server.options, **given)
        sync(local_site, options)
    search(local_site, options, "automobile")
    assert server.embedded == ["A car.", "passage: A car.", "query: automobile"]


def test_prefixes_replace_a_local_models_own(tmp_path):
    prefixes = {"embeddings_query_prefix": "car ", "embeddings_document_prefix": "doctor "}
    embedder = configured(tmp_path, {PROMPTS: {"prompts": {"query": "sea ", "document": "sea "}}}, **prefixes)
    [document] = next(embedder.embed(["x"])).values()
    assert [[*map(bool, unpack(each)[:3])] for each in (embedder.embed_query("x"), document)] == [
        [True, False, False],
        [False, True, False],
    ]
    assert embedder.identity != open_embedder(Options(embeddings_model=str(tmp_path))).identity


def test_a_batch_that_times_out_is_halved(local_site, served, server, monkeypatch):
    done = threading.Event()
    server.refuse = lambda texts: len(texts) > 15 and done.wait() and 503
    monkeypatch.setattr(calls, "ANSWER_SECONDS", 1)
    fill_many(local_site, 90)
    try:
        assert sync(local_site, served) == SyncResult(written=90)
    finally:
        done.set()
    assert len(server.embedded) == 90


def test_an_outage_of_the_hub_leaves_no_model_without_its_pooling(model, monkeypatch):
    asked = []

    def download(_, file):
        asked.append(file)
        if file == POOLING:
            raise LocalEntryNotFoundError("the hub cannot be reached")
        if not Path(model, file).exists():
            raise EntryNotFoundError(file)
        return f"{model}/{file}"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(SearchError, match="cannot be downloaded: the hub cannot be reached"):
        open_embedder(Options(embeddings_model="nobody/tiny"))
    assert asked[-1] == POOLING


def test_a_model_that_cannot_work_is_named(local_site, options, model, monkeypatch):
    with pytest.raises(UsageError, match="neither a folder nor a Hugging Face name"):
        check(Options(embeddings_model="nomic-embed-text"))
    with pytest.raises(UsageError, match=r"must hold tokenizer\.json"):
        check(Options(embeddings_model=f"{model}/onnx"))
    Path(model, "onnx", "model.onnx").write_text("no model")
    (error,) = sync_after_run(local_site, options.model_copy(update={"embeddings_model": model})).errors
    assert error.startswith(f"the model {model} cannot be loaded")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match="vectors"):
        check(Options(embeddings_model=model))


def test_a_terminal_gets_a_progress_bar(local_site, served, capsys, monkeypatch):
    fill(local_site)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    sync(local_site, served)
    assert "Embedding chunks" in (shown := capsys.readouterr().err)
    assert "3/3" in shown


def test_minilm_finds_a_page_by_its_meaning(local_site, options):
    options = options.model_copy(update={"embeddings_model": MINILM})
    try:
        open_embedder(options)
    except SearchError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    put(local_site, "refunds", "Send the parcel back within 30 days, and we repay you.")
    put(local_site, "shipping", "Orders leave our warehouse on the next working day.")
    put(local_site, "jobs", "We are hiring engineers in Lisbon.")
    assert found(local_site, options, "career opportunities")[0] == "jobs"
    assert found(local_site, options, "refund policy")[0] == "refunds"
