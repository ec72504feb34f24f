"""The queue, its server, and the two pages in Chromium."""

import csv
import http.client
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import senone
from senone import Hypothesis, ReviewQueue, SenoneError, Word
from senone.corpus.audio import read_audio
from senone.corpus.splits import read_splits
from senone.interfaces import Alternative
from senone.review.server import ReviewServer
from senone.spec import load_spec

MARKUP = '=<img src=x onerror="document.title=1">'


def noise(seed, seconds=1):
    return np.random.default_rng(seed).normal(scale=0.01, size=8000 * seconds)


@pytest.fixture
def queue(tmp_path):
    made = ReviewQueue(tmp_path / "queue.db")
    for number, name in enumerate([MARKUP, "same", "same", "last"]):
        words = Word("sure", 0, 0.5, 0.99), Word(MARKUP, 0.5, 1, 0.2)
        rivals = Alternative("<b>rival</b>", 1), Alternative("other", 2)
        made.add(
            Hypothesis(name, f"sure {MARKUP}", words, 1, number / 10, rivals), noise(number), 8000
        )
    return made


def test_adding_again_changes_nothing_and_names_stay_apart(queue):
    queue.answer(1, " two\n words ")
    assert not queue.add(Hypothesis("again", "", (), 1), noise(0), 8000)
    items = queue.items()
    assert len({item.name for item in items}) == len(items) == 4 and items[0].answer == "two words"


def test_two_reviewers_get_different_items_and_neither_overwrites_the_other(queue):
    with ThreadPoolExecutor(5) as pool:
        taken = [*pool.map(queue.take, "abcde")]
    assert sorted(item.number for item in taken if item) == [1, 2, 3, 4]
    assert queue.answer(1, "first", "a") and not queue.answer(1, "second", "b")
    assert queue.item(1).answer == "first"
    assert queue.answer(1, "third", "b", replaces=queue.item(1).answer_number)
    with sqlite3.connect(queue.path) as database:
        assert [*database.execute("SELECT text FROM answers")] == [
            ("first",),
            ("second",),
            ("third",),
        ]


def test_a_long_recording_is_cut_between_words_and_loses_nothing(tmp_path):
    words = tuple(Word(f"w{n}", n + 0.2, n + 0.9, 0.9) for n in range(100))
    queue, samples = ReviewQueue(tmp_path / "q"), noise(0, 100)
    queue.add(Hypothesis("talk", " ".join(w.word for w in words), words, 100), samples, 8000)
    items = queue.items()
    assert len(items) > 2 and " ".join(item.text for item in items).split() == [
        w.word for w in words
    ]
    for item in items:
        queue.answer(item.number, item.text)
    parts = [read_audio(u.audio, 8000) for u in senone.read_corpus(queue.path)]
    np.testing.assert_allclose(np.concatenate(parts), samples, atol=1e-6)
    assert all(
        len(part) / 8000 == pytest.approx(len(i.words), abs=0.1)
        for part, i in zip(parts, items, strict=True)
    )


def test_another_file_is_not_taken_for_a_queue(tmp_path):
    (text := tmp_path / "notes.txt").write_text("my notes " * 50)
    with sqlite3.connect(other := tmp_path / "other.db") as database:
        database.execute("CREATE TABLE mine (x)")
    for path in (text, other):
        before = path.read_bytes()
        with pytest.raises(SenoneError, match="queue"):
            ReviewQueue(path)
        assert path.read_bytes() == before


def test_a_stored_queue_of_the_first_format_still_opens(tmp_path):
    path = shutil.copy(Path(__file__).parent / "runs/queue-1.db", tmp_path)
    (utterance,) = senone.read_corpus(path)
    assert (utterance.text, len(read_audio(utterance.audio, 8000))) == ("yes", 800)
    assert ReviewQueue(path).counts() == (1, 2)


def test_an_export_keeps_formulas_as_text(cli, queue, tmp_path):
    queue.answer(2, "@SUM(A1)")
    queue.answer(3, None)
    assert cli("review", queue.path, "--export", tmp_path / "q.csv")[0] == 0
    rows = [*csv.DictReader((tmp_path / "q.csv").read_text("utf-8-sig").splitlines())]
    assert (rows[0]["id"], rows[1]["answer"]) == (f"'{MARKUP}", "'@SUM(A1)")
    assert [row["status"] for row in rows] == ["waiting", "answered", "unusable", "waiting"]


def test_answers_are_trained_on_after_the_recordings_have_gone(
    cli, demo_run, clips, small_spec, tmp_path
):
    paths, queue = [shutil.copy(path, tmp_path) for path, *_ in clips[:3]], tmp_path / "queue.db"
    assert cli("decode", demo_run, *paths, "--threshold", 1, "--queue", queue)[0] == 0
    for path in paths:
        Path(path).unlink()
    for number in (1, 2):
        ReviewQueue(queue).answer(number, f"{clips[number - 1][2]}")
    spec = small_spec(clips[3:])
    spec.write_text(spec.read_text().replace("train.tsv", "[train.tsv, queue.db]"))
    splits = read_splits(load_spec(spec, []), False, [])
    queued = [u for u in splits.train + splits.dev if u.place.file == queue]
    assert sorted(u.text for u in queued) == sorted(text for *_, text in clips[:2])
    assert senone.train(spec, tmp_path / "run").stages[0]["dev"]["wer"] < 30


@pytest.fixture
def server(queue):
    with ReviewServer(queue) as own:
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield own
        own.shutdown()


def post(port, path, body, headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("POST", path, json.dumps(body), headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read()


def test_only_its_own_page_can_read_or_write(server):
    port = server.server_port
    secret = {"X-Secret": server.secret}
    body = {"reviewer": "a", "item": 1, "text": "x"}
    assert server.socket.getsockname()[0] == "127.0.0.1"
    for headers in (
        {},
        {"X-Secret": "guess"},
        secret | {"Host": f"site.example:{port}"},
        secret | {"Origin": "http://site.example"},
    ):
        assert [post(port, path, body, headers)[0] for path in ("/audio", "/next", "/answer")] == [
            403
        ] * 3
    assert post(port, "/answer", body | {"item": "one"}, secret)[0] == 400
    assert server.queue.counts() == (0, 4)
    assert post(port, "/answer", body, secret | {"Host": "localhost:9000"})[0] == 200


def test_an_answer_survives_a_killed_server(queue):
    command = [sys.executable, "-m", "senone", "review", queue.path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        address, _, secret = child.stdout.readline().strip().partition("/#")
        body = {"reviewer": "a", "item": 2, "text": "kept"}
        status, _ = post(int(address.rpartition(":")[2]), "/answer", body, {"X-Secret": secret})
        child.send_signal(signal.SIGKILL)
    assert (status, queue.item(2).answer) == (200, "kept")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as own:
        yield own.chromium.launch(executable_path=program)


def test_a_queue_is_reviewed_by_keyboard(browser, server, queue):
    page = browser.new_page()
    page.goto(server.url)

    def press(*keys, then):
        page.evaluate("hurried = -1000")  # As if it had been listened to.
        for key in keys:
            page.keyboard.press(key)
        page.get_by_text(then).first.wait_for(timeout=10_000)
        page.wait_for_function("() => !busy")

    press(then="0 of 4 answered")
    assert page.inner_text("#name") == page.inner_text(".unlikely") == MARKUP
    assert page.inner_text("#alternatives li") == "<b>rival</b>" and not page.locator("img").count()
    page.wait_for_function("() => audio.duration === 1")
    page.evaluate("audio.load(), audio.play = async () => {}, hurried = 0")
    page.keyboard.press("Enter")
    page.get_by_text("Listen to this one first").wait_for()
    press("Enter", then="1 of 4")
    press("2", "Enter", then="2 of 4")
    queue.answer(3, "theirs", "another")
    press("t", *"six", "Space", "2", "Enter", then="Another reviewer answered “theirs”")
    press("Enter", then="last")
    press("s", then="Skipped")
    press("Enter", then="last")
    press("x", then="All are answered")
    press("b", then="marked unusable")
    assert [item.answer for item in queue.items()] == [f"sure {MARKUP}", "other", "six 2", None]
    assert page.title() == "Senone review"


def test_the_report_stands_alone_and_keeps_text_as_text(cli, browser, demo_run, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    for name in ("test.jsonl", "test-hypotheses.jsonl"):
        rows = [*map(json.loads, (run / name).read_text().splitlines())]
        changed = {"text": "what is the weather", "speaker": MARKUP} if name == "test.jsonl" else {}
        rows[0] |= {"id": MARKUP, **changed}
        (run / name).write_text("\n".join(map(json.dumps, rows)))
    path = tmp_path / "alone.html"
    assert cli("report", run, "-o", path)[0] == 0
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.inner_text("article bdi") == page.inner_text("#speakers bdi") == MARKUP
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("img").count() >= 4 and page.locator("#confusions tr").count() > 2
    page.wait_for_function("() => document.querySelector('audio').duration > 1")


def test_a_report_does_not_count_missing_results_as_errors(demo_run, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    (run / "test-hypotheses.jsonl").unlink()
    with pytest.raises(senone.SenoneError, match="This file is missing"):
        senone.report(run)


def test_a_report_without_a_test_set_or_its_audio_says_so(demo_run, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    rows = [replace_text(line) for line in (run / "test.jsonl").read_text().splitlines()]
    (run / "test.jsonl").write_text("\n".join(rows))
    assert "no longer where the run lists it" in senone.report(run).read_text()
    (run / "test.jsonl").unlink()
    assert "On the dev set" in senone.report(run, worst=0).read_text()


def replace_text(line):
    return json.dumps(json.loads(line) | {"text": "moved", "audio": "gone.wav"})
