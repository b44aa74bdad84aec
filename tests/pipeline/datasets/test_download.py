import hashlib
import io
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from onmar.pipeline.backbones.weights import cached_weights
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.datasets import download as download_module
from onmar.pipeline.datasets import workload
from onmar.pipeline.datasets.download import Download, download
from onmar.pipeline.datasets.entries import Entry
from onmar.pipeline.datasets.named import NAMED, Named
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage.preparation import download_sources, preparation_is_heavy, prepare_experiment

from support import experiment

CONTENT = np.random.default_rng(0).bytes(600_000)
CHECKSUM = f"md5:{hashlib.md5(CONTENT).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each request first meets the next of `server.faults`."""

    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        fault = server.faults.pop(0) if server.faults else None
        content = server.files.get(self.path[1:])
        if content is None or isinstance(fault, int):
            self.send_error(fault or 404)
            return
        version = f'"{hashlib.md5(content).hexdigest()}"'
        resumes = self.headers["Range"] and self.headers["If-Range"] == version and fault != "no ranges"
        start = int(self.headers["Range"][len("bytes=") : -1]) if resumes else 0
        body = bytes(len(content)) if fault == "garbled" else content[start:]
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", version)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "breaks off" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ONMAR_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as started:
        started.files, started.faults, started.ranges = {"a.bin": CONTENT}, [], []
        started.url = f"http://127.0.0.1:{started.server_port}"
        threading.Thread(target=started.serve_forever, args=(0.01,)).start()
        yield started
        started.shutdown()


def fetched(server, tmp_path, checksum=CHECKSUM):
    download([Download(f"{server.url}/a.bin", checksum)], tmp_path / "set")
    assert [path.name for path in (tmp_path / "set").iterdir()] == ["a.bin"]
    return (tmp_path / "set/a.bin").read_bytes()


@pytest.mark.parametrize("faults", [[503, 429], ["garbled"], ["breaks off", "no ranges"]])
def test_a_failed_download_is_tried_again(server, tmp_path, faults):
    server.faults = list(faults)
    assert fetched(server, tmp_path) == CONTENT and not server.faults


def test_a_download_goes_on_where_it_broke_off_also_in_a_later_command(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download_module, "RETRIES", 1)
    server.faults = ["breaks off"] * 2
    with pytest.raises(InputError, match="broke off"):
        fetched(server, tmp_path)
    assert not (tmp_path / "set").exists()
    assert fetched(server, tmp_path) == CONTENT
    starts = [int(asked[len("bytes=") : -1]) for asked in server.ranges[1:]]
    assert 0 < starts[0] < starts[1]


def test_a_file_that_changed_on_the_server_is_not_joined_to_the_old_half(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download_module, "RETRIES", 0)
    server.faults = ["breaks off"]
    with pytest.raises(InputError):
        fetched(server, tmp_path, None)
    server.files["a.bin"] = CONTENT[::-1]
    assert fetched(server, tmp_path, None) == CONTENT[::-1]


@pytest.mark.parametrize(
    ("fault", "cause", "tries"), [("garbled", "published checksum", 4), (404, "404", 1), ("page", "web page", 1)]
)
def test_a_wrong_answer_is_never_taken_for_the_file(server, tmp_path, fault, cause, tries):
    server.faults = [fault] * 10
    with pytest.raises(InputError, match=cause):
        fetched(server, tmp_path)
    assert len(server.ranges) == tries and not (tmp_path / "set").exists()


def test_two_commands_at_once_download_once(server, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: fetched(server, tmp_path), range(2))) == [CONTENT] * 2
    assert len(server.ranges) == 1


@pytest.fixture
def pets(server, tmp_path, monkeypatch):
    """Two named datasets: the server has pets, and has lost strays."""
    for number in range(24):
        folder = tmp_path / "source" / ("cat" if number % 2 else "dog")
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), number).save(folder / f"{number}.png")
    shutil.make_archive(tmp_path / "pets", "zip", tmp_path / "source")
    server.files["pets.zip"] = (tmp_path / "pets.zip").read_bytes()
    for name in ("pets", "strays"):
        monkeypatch.setitem(NAMED, name, Named("images", downloads=(Download(f"{server.url}/{name}.zip"),)))


def grid(tmp_path, *datasets, **settings):
    return load_experiment(str(experiment(tmp_path, datasets=list(datasets), **settings)))


def test_all_data_that_cannot_be_fetched_is_named_before_any_work(server, pets, tmp_path, capsys):
    loaded = grid(tmp_path, "digits", "pets", "mosquito", "fruitsgb")
    with pytest.raises(InputError, match=r"(?s)data/mosquito.*IEEE login.*data/fruitsgb.*--skip-unavailable.*pets"):
        prepare_experiment(loaded)
    assert not server.ranges and not (tmp_path / "cache").exists()

    manifest = prepare_experiment(loaded, skip_unavailable=True)
    assert list(manifest.experiment.setups) == list(manifest.prepared) == ["clustering/digits", "clustering/pets"]
    assert "going on without the dataset fruitsgb" in capsys.readouterr().err


def test_a_failed_download_can_be_skipped_too_unless_nothing_is_left(server, pets, tmp_path):
    with pytest.raises(InputError, match=r"(?s)strays.*404.*put these files in.*--skip-unavailable"):
        prepare_experiment(grid(tmp_path, "strays", "pets"))
    assert len(prepare_experiment(grid(tmp_path, "strays", "pets"), skip_unavailable=True).prepared) == 1
    with pytest.raises(InputError, match="strays") as error:
        prepare_experiment(grid(tmp_path, "strays"), skip_unavailable=True)
    assert "--skip-unavailable" not in str(error.value)


def serve_weights(server, tmp_path, monkeypatch, spoil=bytes):
    content = io.BytesIO()
    torch.save(torchvision.models.shufflenet_v2_x1_0().state_dict(), content)
    name = f"shufflenet-{hashlib.sha256(content.getvalue()).hexdigest()[:8]}.pth"
    server.files[name] = spoil(content.getvalue())
    published = SimpleNamespace(DEFAULT=SimpleNamespace(url=f"{server.url}/{name}"))
    monkeypatch.setattr(torchvision.models, "get_model_weights", lambda backbone: published)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


def test_after_downloading_preparation_needs_no_network(server, pets, tmp_path, monkeypatch):
    serve_weights(server, tmp_path, monkeypatch)
    loaded = grid(tmp_path, "pets", backbones=["shufflenet_v2_x1_0"])
    download_sources(loaded)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["weights"]
    server.files.clear()
    assert prepare_experiment(loaded).prepared["clustering/pets"].weights and len(server.ranges) == 2


def test_weights_are_held_against_the_checksum_in_their_name(server, tmp_path, monkeypatch):
    serve_weights(server, tmp_path, monkeypatch, spoil=lambda content: content + b"!")
    with pytest.raises(InputError, match="published checksum"):
        cached_weights("shufflenet_v2_x1_0", None)


def test_the_small_paper_experiment_names_only_data_that_can_be_downloaded():
    assert all(NAMED[setup.dataset].downloads for setup in load_experiment("paper-small").setups.values())


def test_preparation_is_heavy_only_while_much_is_left_to_read(server, pets, tmp_path, monkeypatch):
    assert preparation_is_heavy(grid(tmp_path, "isic-melanoma"))
    loaded = download_sources(grid(tmp_path, "digits", "pets"))
    assert not preparation_is_heavy(loaded)
    monkeypatch.setattr(workload, "_LIGHT_SECONDS", 0)
    assert preparation_is_heavy(loaded)
    known = prepare_experiment(loaded).prepared
    assert not preparation_is_heavy(loaded) and not preparation_is_heavy(loaded, known)
    next(tmp_path.glob("cache/pets-*/labels.npz")).unlink()
    assert preparation_is_heavy(loaded, known)


def test_resuming_lists_no_source_file_of_a_dataset_that_is_prepared(server, pets, tmp_path, monkeypatch):
    loaded = download_sources(grid(tmp_path, "pets"))
    known = prepare_experiment(loaded).prepared
    monkeypatch.setattr("onmar.pipeline.datasets.locate.list_entries", lambda root: pytest.fail(f"listed {root}"))
    assert not preparation_is_heavy(loaded, known)
    assert prepare_experiment(loaded, known).prepared == known


@pytest.mark.parametrize(
    ("medium", "name", "files", "megabytes", "heavy"),
    [
        ("images", "cifar-10-python.tar.gz", 1, 170, False),
        ("images", "small.jpg", 12_000, 0.02, False),
        ("images", "lesion.jpg", 33_000, 0.75, True),
        ("clips", "action.avi", 13_320, 0.5, True),
        ("tables", "loans.csv", 1, 50, False),
        ("tables", "flights.parquet", 1, 200, True),
    ],
)
def test_which_datasets_are_too_much_for_a_login_node(medium, name, files, megabytes, heavy):
    entries = [Entry(name, name, None, int(megabytes * 1e6))] * files
    assert workload.is_heavy([workload.workload_of_files(entries, medium)]) == heavy
