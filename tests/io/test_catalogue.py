import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from kgtoolkit import KGError
from kgtoolkit.io import catalogue, load

FILES = {
    "toy/train.txt": "b\tc\tr\r\na\tb\tr\r\n",
    "toy/test.txt": "a\tc\tr\n",
    "toy_ind/train.txt": "x\ty\tr\n",
    "toy_ind/test.txt": "y\tx\tr\n",
}
SORTED_LINES = "inference/test\ty\tr\tx\ninference/train\tx\tr\ty\ntest\ta\tr\tc\ntrain\ta\tr\tb\ntrain\tb\tr\tc\n"


@pytest.fixture
def site(tmp_path, write, monkeypatch):
    """A local server with one data set, and the folder that it serves it from."""
    for name, text in FILES.items():
        write(text, f"site/me/repo/abc/{name}")
    fingerprint = hashlib.sha256(SORTED_LINES.encode()).hexdigest()
    entry = catalogue.Entry(
        "Me", "me/repo", "abc", "toy", fingerprint, "toy_ind", ("head", "tail", "relation"), ("train", "test")
    )
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(catalogue, "entries", lambda: {"toy": entry})
    monkeypatch.delenv("KGTOOLKIT_DATA", raising=False)
    monkeypatch.setenv("KGTOOLKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KGTOOLKIT_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "site/me/repo/abc"
    server.shutdown()
    server.server_close()


def test_a_download_is_cached_and_checked_on_every_load(site, tmp_path):
    data = load("toy")
    assert data.graph.to_pandas(data.test).to_numpy().tolist() == [["a", "r", "c"]]
    assert data.inference.graph.entities.names.tolist() == ["x", "y"]
    (site / "toy/train.txt").unlink()
    (cached := tmp_path / "cache/datasets/toy/train.txt").write_text("a\tb\tr\nb\tc\tr\n")
    assert load("toy").fingerprint == data.fingerprint
    cached.write_text("a\tb\tr\n")
    with pytest.raises(KGError, match="Remove that folder"):
        load("toy")


def test_a_download_that_another_process_finishes_first_is_used(site, tmp_path, monkeypatch):
    rename = Path.rename
    monkeypatch.setattr(Path, "rename", lambda copy, folder: rename(copy, shutil.copytree(copy, folder)))
    assert len(load("toy").train) == 2
    assert [entry.name for entry in (tmp_path / "cache/datasets").iterdir()] == ["toy"]


@pytest.mark.parametrize("text, message", [("y\tz\tr\n", "differs"), (None, "Cannot download toy: 404")])
def test_a_bad_download_leaves_nothing(site, tmp_path, text, message):
    (site / "toy_ind/test.txt").unlink()
    if text:
        (site / "toy_ind/test.txt").write_text(text)
    with pytest.raises(KGError, match=message):
        load("toy")
    assert not any((tmp_path / "cache/datasets").iterdir())


@pytest.mark.parametrize("says_length, message", [(True, "Cannot download toy"), (False, "Nothing was kept")])
def test_an_interrupted_download_leaves_nothing_and_can_be_repeated(site, tmp_path, monkeypatch, says_length, message):
    with monkeypatch.context() as patched:
        patched.setattr(SimpleHTTPRequestHandler, "copyfile", lambda _, file, reply: reply.write(file.read(7)))
        if not says_length:
            patched.setattr(SimpleHTTPRequestHandler, "send_header", lambda *_: None)
        with pytest.raises(KGError, match=message):
            load("toy")
    assert not any((tmp_path / "cache/datasets").iterdir())
    assert len(load("toy").train) == 2


@pytest.mark.parametrize("kept_bytes", [0, 3])
def test_a_download_that_ends_inside_a_row_is_blamed(site, kept_bytes):
    (site / "toy/train.txt").write_text(FILES["toy/train.txt"][:kept_bytes])
    with pytest.raises(KGError, match=r"differs from the triples in the download.*Nothing was kept"):
        load("toy")


def test_a_local_copy_comes_first(site, tmp_path, monkeypatch):
    (site / "toy_ind").rename(site / "toy/inference")
    monkeypatch.setenv("KGTOOLKIT_DATA", str(site))
    assert len(load("toy").train) == 2
    assert not (tmp_path / "cache").exists()


def test_the_demo_needs_no_download():
    data = load("demo")
    assert data.self_split and data.name == "demo"
    assert ["Peru", "borders", "Chile"] in data.whole.to_pandas().to_numpy().tolist()


def test_a_folder_of_mixed_formats(write, frame, tmp_path, notices):
    write(frame.to_parquet(), "Train.parquet")
    write("", "dev.txt")
    write("Bo,knows,Ana\nBo,knows,Ana\nBo,knows,Dee\n", "test.csv")
    write("", "extra.csv")
    data = load(tmp_path)
    assert (len(data.train), len(data.valid), len(data.test), data.graph.num_entities) == (6, 0, 3, 6)
    assert "not read: extra.csv" in notices.text
    write("a,r,b", "test.tsv")
    with pytest.raises(KGError, match="two test files"):
        load(tmp_path)
    with pytest.raises(KGError, match="no train file"):
        load(write("a,r,b", "other/edges.csv").parent)
