"""`graph` and `g2p`: what Senone makes of words, for use elsewhere."""

from dataclasses import replace
from pathlib import Path

from senone.errors import Problem, SenoneError, counted
from senone.files import numbered_lines
from senone.graph import exchange
from senone.interfaces import Place
from senone.language.g2p import Pronouncer
from senone.language.lexicon import read_lexicon
from senone.language.text import Normalizer, TextOptions
from senone.recognition.request import Request

from .console import say, show_problem
from .opening import load, with_graph


def write_graph(request: Request, folder: Path, words_only: bool) -> None:
    path = folder / "graph.fst"
    if taken := [file for file in (path, folder / exchange.WORDS_NAME) if file.exists()]:
        raise SenoneError("This is there already. Choose another folder with -o.", Place(taken[0]))
    settings = (*request.settings, "decoder.use=viterbi", "decoder.compile_lm=true")
    graph = with_graph(load(replace(request, settings=settings))).pipeline.searcher.graph
    assert graph
    exchange.write_graph(graph, path, words_only)
    sizes = f"{counted(len(graph.graph.final), 'state')}, {counted(len(graph.graph.arcs), 'arc')}"
    say(f"Wrote {path}: {sizes}.")


def guess(lexicon: Path, texts: list[Path]) -> None:
    """In the case of the lexicon's own words, so that the lines can be added to it."""
    entries = (line.split()[0] for _, line in numbered_lines(lexicon) if line[0].isalpha())
    normalizer = Normalizer.fit(TextOptions(spaces=True), entries)
    known = read_lexicon(lexicon, normalizer)
    words = {
        w for path in texts for _, line in numbered_lines(path) for w in normalizer.words(line)
    }
    lacking = sorted(words - known.keys())
    guessed = Pronouncer.fit(known).lexicon(lacking)
    for word, (way,) in guessed.items():
        print(word, *way.phones)
    if failed := [word for word in lacking if word not in guessed]:
        count = f'{counted(len(failed), "word")}, such as "{failed[0]}"'
        show_problem(Problem(f"No guess for {count}: the lexicon lacks their letters."))
