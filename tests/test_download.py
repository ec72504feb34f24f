import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from senone.corpus.download import CORPORA, download
from senone.corpus.reading import find_parts, read_corpus
from senone.errors import SenoneError

AN4 = {
    "an4/etc/an4_train.fileids": "an4_clstk/fash/an251-fash-b\n",
    "an4/etc/an4_train.transcription": "<s> YES </s> (an251-fash-b)\n",
    "an4/etc/an4.dic": "YES Y EH S\n",
    "an4/etc/an4.ug.lm": "",
    "an4/etc/an4.ug.lm.DMP": "",
    "an4/wav/an4_clstk/fash/an251-fash-b.sph": "",
}


def packed(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if (body := self.server.files.get(self.path[1:])) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(body) + self.server.withheld)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.withheld = {}, 0
        server.address = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def librispeech(server, monkeypatch):
    for split in ("train-clean-5", "dev-clean-2"):
        files = {f"LibriSpeech/{split}/1/2/1-2.trans.txt": "1-2-0000 HELLO\n"}
        server.files[f"{split}.tar.gz"] = packed(files)
    sums = {name: hashlib.md5(body).hexdigest() for name, body in server.files.items()}
    corpus = CORPORA["mini-librispeech"]
    assert corpus.archives.keys() == sums.keys()
    monkeypatch.setitem(CORPORA, "mini-librispeech", replace(corpus, archives=sums))


def test_an4_arrives_ready_to_read_and_is_fetched_once(server, tmp_path):
    body = server.files["an4_sphere.tar.gz"] = packed(AN4)
    reports = []
    top = download("an4", tmp_path, mirror=server.address, progress=lambda *r: reports.append(r))
    assert [*tmp_path.iterdir()] == [top] == [tmp_path / "an4"]
    assert reports[-1] == ("an4_sphere.tar.gz", len(body), len(body))
    parts = find_parts(top)
    assert parts.lm.name == "an4.lm"  # A copy of an4.ug.lm, as the example spec names it.
    [utterance] = read_corpus(parts.train[0])
    assert (utterance.text, utterance.audio.path.suffix) == ("YES", ".sph")
    server.files.clear()
    assert download("an4", tmp_path, mirror=server.address) == top


def test_librispeech_archives_unpack_into_one_folder(server, librispeech, tmp_path):
    parts = find_parts(download("mini-librispeech", tmp_path, mirror=server.address))
    assert parts.train == (tmp_path / "librispeech/train-clean-5",)
    assert parts.dev == tmp_path / "librispeech/dev-clean-2"


def test_a_wrong_checksum_in_the_last_archive_leaves_nothing(server, librispeech, tmp_path):
    server.files["dev-clean-2.tar.gz"] += b"\0"
    with pytest.raises(SenoneError, match=r"dev-clean-2.tar.gz .*MD5"):
        download("mini-librispeech", tmp_path, mirror=server.address)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "withheld", "cause"),
    [
        (None, 0, "Not Found"),
        (packed(AN4), 100, "stopped after"),
        (packed(AN4)[:200], 0, "Cannot unpack"),
        (b"<html>Sign in</html>", 0, "Cannot unpack"),
        (packed(AN4 | {"../../outside.txt": ""}), 0, "outside the destination"),
        (packed({"other/file": ""}), 0, 'no folder "an4"'),
    ],
    ids=["missing", "interrupted", "cut short", "a web page", "a path outside", "another corpus"],
)
def test_a_failed_download_says_why_and_leaves_nothing(server, tmp_path, body, withheld, cause):
    server.files["an4_sphere.tar.gz"], server.withheld = body, withheld
    with pytest.raises(SenoneError, match=cause):
        download("an4", tmp_path, mirror=server.address)
    assert not any(tmp_path.iterdir())


def test_an_unknown_corpus_gets_a_suggestion(server, tmp_path):
    with pytest.raises(SenoneError, match='Did you mean "mini-librispeech"'):
        download("librispeech", tmp_path, mirror=server.address)
