"""Embeddings, from a tiny model that knows some synonyms, from the site, and from the hub."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import patch

import numpy as np
import onnx
import polars as pl
import pytest
from huggingface_hub import hf_hub_download, snapshot_download

from suggestry.core.errors import SuggestryError
from suggestry.data.synthetic.site import generate_site
from suggestry.pipeline.build import Build, catch_up
from suggestry.search.encoder import load_encoder
from suggestry.search.index import SearchIndex, build_index
from suggestry.search.vectors import LEAST_LIKENESS, nearest_vectors, whitened_vectors
from suggestry.storage.artifacts.nodes import EMBEDDINGS
from tests.helpers.service import in_process
from tests.helpers.site import Site, computed

TOPICS = [["bee", "hive", "honey", "apiary", "drone"], ["tax", "levy", "duty", "tariff"], ["star", "comet", "nova"]]
TITLES = ["bee", "hive", "honey", "tax", "levy", "star", "comet"]
EVENTS = "user_id,item_id\nkeeper,bee\n" + "".join(f"u{n},{item}\n" for n in range(5) for item in ("tax", "star"))


def write_model(folder):
    """A word's vector is that of its topic."""
    words = ["?", *(word for topic in TOPICS for word in topic)]
    table = np.eye(4, dtype=np.float32).repeat([1, *map(len, TOPICS)], axis=0)
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        lookup (int64[B, T] input_ids) => (float[B, T, 4] tokens) { tokens = Gather(table, input_ids) }
    """)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    (folder / "onnx").mkdir(parents=True)
    onnx.save(graph, folder / "onnx/model.onnx")
    model = {"type": "WordLevel", "unk_token": "?", "vocab": {word: number for number, word in enumerate(words)}}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("embedded"))
    site.configure('[embeddings]\nmodel = "tiny"\n[clients.default]\ndithering = 1\n')
    write_model(site.path / "tiny")
    site.load("items", pl.DataFrame({"item_id": TITLES, "title": TITLES}))
    site.load("events", EVENTS)
    site.release()
    return site


def test_lists_search_and_interests_follow_meaning_and_a_put_item_is_embedded_at_once(embedded, tmp_path):
    with in_process(embedded.copy(tmp_path)) as service:
        assert set(service.ids("users/keeper/recommendations")[:4]) >= {"hive", "honey"}
        assert set(service.ids("items/bee/similar")[:2]) == {"hive", "honey"}
        assert service.ids("search", q="levy") == ["levy", "tax"]
        assert service.ids("search", q="gibberish") == []

        service.set("users", "typist", interests=["nova"])
        page = service.get("users/typist/recommendations", limit=2)
        assert {each["resource"]["id"] for each in page["recommendations"]} == {"star", "comet"}
        assert "Related to your interest in “nova”" in str(page)

        service.set("items", "new", title="apiary")
        assert set(service.ids("search", q="drone")) == {"bee", "hive", "honey", "new"}
        service.set("items", "new", title="duty")
        service.set("items", "hive", title="tariff")
        assert set(service.ids("items/new/similar")[:3]) == {"tax", "levy", "hive"}
        assert set(service.ids("search", q="drone")) == {"bee", "honey"}


def test_an_item_is_embedded_again_only_when_its_text_changes(embedded, tmp_path):
    site = embedded.copy(tmp_path)
    site.configure(f'[embeddings]\nmodel = "{embedded.path / "tiny"}"\n')
    assert Build(site.home).records[EMBEDDINGS].result.facts == {"embedded": len(TITLES)}
    site.load("items", "item_id,title,source\nbee,bee,Elsewhere\ntax,duty,\n")
    with (home := site.home).lock():
        result = list(catch_up(Build(home), EMBEDDINGS.__eq__, "run"))[-1][EMBEDDINGS]
    assert (result.facts, result.rows) == ({"embedded": 1}, len(TITLES))


@pytest.mark.slow
def test_a_new_article_leaves_the_training_cuts_alone(site):
    site.configure('[embeddings]\nmodel = "tiny"\n')
    write_model(site.path / "tiny")
    history = generate_site(users=30, items=40, events=1000, days=40)
    site.load("items", history.items)
    site.load("events", history.events)
    assert any(node.startswith("read_examples[train") for node in computed(site.run()))
    site.load("items", "item_id,title,published\nnew,bee,2025-12-31\n")
    again = computed(site.run())
    assert "semantic[serve]" in again
    assert {node.partition("[")[0] for node in again if "[train" in node} == {"snapshots"}


@pytest.mark.slow
def test_the_sites_own_vectors_need_no_settings(site):
    vectors = np.eye(3).repeat([3, 2, 2], axis=0).tolist()
    site.load("items", pl.DataFrame({"item_id": TITLES, "title": TITLES, "embedding": vectors}))
    site.load("events", EVENTS)
    site.release()
    with in_process(site) as service:
        service.set("items", "new", title="Untold", embedding=[0, 0.1, 2])
        service.set("items", "odd", title="Short", embedding=[1])
        assert set(service.ids("items/comet/similar")[:2]) == {"star", "new"}
        assert set(service.ids("users/keeper/recommendations", limit=5)) >= {"hive", "honey"}


def test_vectors_of_two_sizes_and_a_missing_model_are_refused_by_name(tmp_path):
    with pytest.raises(SuggestryError, match="'a' has 1 and 'b' has 2"):
        whitened_vectors(pl.DataFrame({"item_id": [*"abc"], "embedding": [[1.0], [1.0, 2.0], None]}))
    with pytest.raises(SuggestryError, match=r"onnx/model\.onnx"):
        load_encoder(str(tmp_path))


def write_pooling(folder, config):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("config", "vector"),
    [
        ({"pooling_mode": "cls"}, [0, 1, 0, 0]),
        ({"pooling_mode": ["lasttoken"]}, [0, 0, 1, 0]),
        ({"pooling_mode_cls_token": False, "pooling_mode_max_tokens": True}, [0, 1, 1, 0]),
        ({"pooling_mode_mean_tokens": True}, [0, 0.5, 0.5, 0]),
    ],
)
def test_tokens_are_pooled_as_the_model_says(tmp_path, config, vector):
    write_model(tmp_path)
    write_pooling(tmp_path, config)
    assert load_encoder(str(tmp_path)).embed(["bee tax"]).tolist() == [vector]


def test_an_unknown_pooling_is_refused(tmp_path):
    write_model(tmp_path)
    write_pooling(tmp_path, {"pooling_mode": "weightedmean"})
    with pytest.raises(SuggestryError, match="pools its tokens by weightedmean"):
        load_encoder(str(tmp_path))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback with one model. It lacks the files in its `absent`, and fails on the paths in `failing`."""
    write_model(model := tmp_path / "model")
    write_pooling(model, {"pooling_mode_cls_token": True})
    files, commit = {str(each.relative_to(model)): each.read_bytes() for each in model.rglob("*.*")}, "0" * 40
    tree = [{"type": "file", "path": name, "size": len(content), "oid": name} for name, content in files.items()]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.partition("/resolve/")[2].partition("/")[2]
            present = [each for each in tree if each["path"] not in server.absent]
            listing = present if "/tree/" in self.path else {"id": "acme/tiny", "sha": commit}
            body = files[name] if name else json.dumps(listing).encode()
            fails = any(each in self.path for each in server.failing)
            self.send_response(400 if fails else 404 if name in server.absent else 200)
            for header, value in {"X-Repo-Commit": commit, "ETag": len(body), "Content-Length": len(body)}.items():
                self.send_header(header, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url, constants = f"http://127.0.0.1:{server.server_port}", "huggingface_hub.constants"
        monkeypatch.setattr(f"{constants}.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(f"{constants}.ENDPOINT", url)
        monkeypatch.setattr(
            f"{constants}.HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        server.failing = server.absent = ()
        load_encoder.cache_clear()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("cached", [[], ["tokenizer.json"], ["tokenizer.json", "onnx/model.onnx"]])
@pytest.mark.parametrize("failing", ["1_Pooling/config.json", "/tree/"])
def test_a_failed_download_of_the_pooling_file_is_an_error_and_is_tried_again(hub, cached, failing):
    for name in cached:
        hf_hub_download("acme/tiny", name)
    hub.failing = {failing}
    with pytest.raises(SuggestryError, match="cannot be loaded"):
        load_encoder("acme/tiny")
    hub.failing = set()
    assert load_encoder("acme/tiny").embed(["bee tax"]).tolist() == [[0, 1, 0, 0]]


def test_a_model_that_may_lack_its_pooling_file_is_an_error_offline(hub, monkeypatch):
    for name in ("tokenizer.json", "onnx/model.onnx"):
        hf_hub_download("acme/tiny", name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SuggestryError, match="cannot be loaded"):
        load_encoder("acme/tiny")


@pytest.mark.parametrize("download", [load_encoder, snapshot_download])
@pytest.mark.parametrize(("absent", "pooling"), [([], "cls"), (["1_Pooling/config.json"], "mean")])
def test_a_whole_model_in_the_cache_works_offline(hub, monkeypatch, download, absent, pooling):
    hub.absent = absent
    download("acme/tiny")
    load_encoder.cache_clear()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert load_encoder("acme/tiny").pooling == pooling


@pytest.fixture(scope="module")
def clustered():
    random = np.random.default_rng(0)
    points = random.normal(size=(30, 16)).repeat(50, axis=0) + random.normal(size=(1500, 16)) / 3
    return pl.DataFrame({"item_id": map(str, range(1500)), "embedding": points.tolist()})


def test_nearest_vectors_are_exact_when_few_and_mostly_right_when_many(clustered):
    vectors, _ = whitened_vectors(clustered)
    cosines = vectors @ vectors.T - np.eye(len(vectors))
    expected = (cosines >= np.sort(cosines)[:, [-5]]) & (cosines >= LEAST_LIKENESS)
    np.testing.assert_allclose(nearest_vectors(vectors, 5).sum(axis=1), (cosines * expected).sum(axis=1), rtol=1e-4)
    with patch.multiple("suggestry.search.vectors", _CELL=32, _CELLS_SEARCHED=8):
        assert (nearest_vectors(vectors, 5).toarray() > 0)[expected].mean() > 0.9


def test_the_vector_index_finds_an_item_by_its_own_vector(clustered, tmp_path):
    with patch("suggestry.search.index._MOST_SCANNED", 100):
        files = build_index(pl.DataFrame({"item_id": ["0"], "terms": "word", "language": "en"}), clustered)
    hits = SearchIndex(files.to_arrow, tmp_path).nearest(whitened_vectors(clustered)[0][7], 10)
    assert hits[0] == ("7", pytest.approx(1, abs=1e-3))


@pytest.mark.slow
def test_a_model_from_the_hub_knows_what_titles_mean():
    texts = ["How to keep bees", "Mortgage rates rise again", "A beginner's guide to hives and honey"]
    bees, rates, hives = load_encoder("Xenova/all-MiniLM-L6-v2").embed(texts)
    assert bees @ hives > 3 * abs(bees @ rates)
