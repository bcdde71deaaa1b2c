import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from autograder.rehearsal.generated_class import write_zip
from data_scripts.sources import DataFile, DataUnavailable, Download, fetch

DIGEST = hashlib.sha256(b"a\nb").hexdigest()


@pytest.fixture
def address(tmp_path, monkeypatch):
    for name in ("COURSE_DATA", "COURSE_PRACTICE_DATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    write_zip(tmp_path / "site" / "all.zip", {"inner/x.txt": b"a\r\nb\r\n\r\n"})
    (tmp_path / "site" / "wrong.txt").write_bytes(b"<html>Please log in</html>")
    with HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_mirrors_are_tried_in_turn_and_the_file_is_kept(address):
    mirrors = (
        Download(f"{address}/gone"),
        Download(f"{address}/wrong.txt"),
        Download(f"{address}/all.zip", "inner/x.txt"),
    )
    assert fetch(DataFile("set/x.txt", DIGEST, mirrors)).read_bytes().split() == [b"a", b"b"]
    assert fetch(DataFile("set/x.txt", DIGEST, ())).exists()


def test_a_wrong_download_is_named_and_not_kept(address, tmp_path):
    with pytest.raises(DataUnavailable, match="not the published data"):
        fetch(DataFile("set/x.txt", DIGEST, (Download(f"{address}/wrong.txt"),)))
    assert not list((tmp_path / "cache" / "set").iterdir())


def test_a_named_folder_is_read_in_place_and_nothing_is_downloaded(address, tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(tmp_path / "given"))
    with pytest.raises(DataUnavailable, match="is missing"):
        fetch(DataFile("set/x.txt", DIGEST, (Download(f"{address}/all.zip", "inner/x.txt"),)))
    assert not (tmp_path / "given").exists()
