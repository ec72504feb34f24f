"""Putting a model together with the words that it is to recognise, from caches where it can."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from senone.confidence.calibration import Calibration
from senone.confidence.policy import Policy, Setup
from senone.errors import Problem, SenoneError
from senone.grammar import Grammar
from senone.graph.caching import cached_graph
from senone.graph.compilation import DecodingGraph
from senone.graph.exchange import read_graph
from senone.graph.grammar import ngram_graph
from senone.interfaces import (
    AnyDecoder,
    AnyModel,
    BatchDecoder,
    Decoder,
    Frontend,
    Graph,
    LabelDecoder,
    Place,
    SearchSettings,
    UnitDecoder,
)
from senone.language.arpa import read_arpa
from senone.language.knowledge import Language
from senone.language.pieces import Pieces
from senone.lattice.rescoring import Rescoring
from senone.plugins import installed
from senone.run import Run, blaming_damage
from senone.storage import digest, load_arrays, save_arrays

from . import foreign, stored
from .passes import Passes
from .pipeline import Pipeline
from .request import DEVICE_DECODERS, Request
from .searching import graph_advice

WORD_FILES = ("lexicon", "lm", "grammar")
NO_THRESHOLD = Problem(
    "No threshold applies, as `senone calibrate` had another model, grammar, LM or setting."
)
MISSING_WORD_COST = 2.0
"""How much rarer than its rarest word a rescoring LM takes a word that it lacks to be."""


@dataclass(frozen=True)
class Parts:
    """A model as it comes, before a request's files are applied."""

    model: AnyModel
    decoder: AnyDecoder
    language: Callable[[], Language]
    """In the model's units."""
    weights: SearchSettings | None
    cache: Path
    key: str
    """Names its graph, and so stands for all of the above but the decoder."""
    compiled: bool | None = None
    """The `compile_lm` of that graph."""
    calibration: Calibration = field(default_factory=Calibration)
    policies: tuple[Policy, ...] = ()


def open_model(request: Request, notes: list[Problem]) -> Pipeline:
    if request.source:
        source, name = request.source
        if request.stage:
            raise SenoneError("Only a run has stages.", Place(request.model))
        found = installed().find("source", source).create().open(name)
        parts = ctc_parts(
            request, found.tokens, found.blank, found.separator, found.scorer.frame_rate
        )
        return assemble(parts, request, found.scorer, None, notes)
    run = Run(Path(request.model))
    manifest = run.manifest()
    with blaming_damage(run.folder):
        record, feeder = stored.stage_record(manifest, request.stage, run), None
        decoder = request.decoder(record["decoder"], {}, place := Place(run.manifest_path))
        if earlier := stored.feeder_name(manifest, record):
            # Its first pass goes where this stage's search does, if it can.
            searches = stored.stage_record(manifest, earlier, run)["decoder"]["use"]
            can_go = isinstance(decoder, BatchDecoder) and searches in DEVICE_DECODERS.values()
            files = {n: file for n, file in request.files.items() if n in WORD_FILES}
            own: list[Problem] = []
            device = "cuda" if can_go else "cpu"
            feeder = open_model(Request(request.model, (), earlier, files, device=device), own)
            notes += [note for note in own if note != NO_THRESHOLD]
        frontend, model, variants = stored.restore_stage(record, run)
        path, weights = run.language_path(manifest["language"]), None
        calibration = Calibration()
        # What was tuned for one kind of search does not suit the other.
        if isinstance(decoder, LabelDecoder) == record.get("by_labels", False):
            decoder = request.decoder(record["decoder"], record.get("tuned", {}), place)
            weights = SearchSettings(**{"prior_scale": model.head.prior_scale} | record["weights"])
            if isinstance(decoder, UnitDecoder) == record.get("by_units", False):
                calibration = Calibration(**record.get("calibration", {}))
        parts = Parts(
            model,
            decoder,
            lambda: Language.load(path).in_units(model.head.units).with_variants(variants),
            weights,
            run.cache,
            str(record["graph"]),
            record["decoder"].get("compile_lm"),
            calibration,
            tuple(Policy(**policy) for policy in record.get("policies", ())),
        )
    return assemble(parts, request, feeder.frontend if feeder else frontend, feeder, notes)


def ctc_parts(
    request: Request,
    tokens: Any,
    blank: int,
    separator: str | None,
    frame_rate: float,
    text: Mapping[str, Any] | None = None,
) -> Parts:
    units, language = foreign.ctc_language(
        tokens, blank, separator, frame_rate, not request.files, text
    )
    key = digest(units.phones, units.tree.roots, units.outputs, language.facts())
    decoder = request.decoder(foreign.DECODER, {}, Place(request.model))
    cache = user_cache_path("senone")
    is_closed = request.closed or "grammar" in request.files
    weights = foreign.CLOSED_WEIGHTS if is_closed else foreign.WEIGHTS
    weights = weights if request.files else SearchSettings(1.0)
    return Parts(foreign.Scores(units), decoder, lambda: language, weights, cache, key)


def assemble(
    parts: Parts,
    request: Request,
    frontend: Frontend[Any],
    feeder: Pipeline | None,
    notes: list[Problem],
) -> Pipeline:
    passes, settings, graph, rescoring = with_words(parts, request, notes)
    passes = replace(passes, feeder=feeder.passes.model) if feeder else passes
    policy = chosen_policy(parts, request, notes)
    return Pipeline(frontend, passes, settings, graph, feeder, rescoring, policy)


def chosen_policy(parts: Parts, request: Request, notes: list[Problem]) -> Policy:
    """A threshold promises nothing for other words or weights than it was found with."""
    kind = getattr(parts.decoder, "results_like", None) or type(parts.decoder).__name__
    options = parts.decoder.options.model_dump(mode="json") | {"use": kind}
    kept = (*request.policies, *parts.policies)
    files = {name: own[:16] for name, own in request.hashes.items()}
    model = digest(parts.key, parts.weights, request.source and request.checkpoint_state())
    setup = Setup(model=model, files=files, decoder=options, closed=request.closed)
    if policy := next((policy for policy in kept if policy.setup.holds_for(setup)), None):
        return policy
    if kept:
        notes.append(NO_THRESHOLD)
    return Policy(calibration=parts.calibration, setup=setup)


def with_words(
    parts: Parts, request: Request, notes: list[Problem]
) -> tuple[Passes, SearchSettings, Callable[[], DecodingGraph | None], Rescoring | None]:
    files, key = request.files, parts.key
    has_words = parts.decoder.uses_graph
    for name, file in () if isinstance(parts.decoder, Decoder) else files.items():
        if not (has_words and name in WORD_FILES):
            lack = (
                "makes no lattices and reads no graphs"
                if has_words
                else "uses no LM, lexicon or grammar"
            )
            raise SenoneError(f"This decoder {lack}.{graph_advice(parts.model.head)}", Place(file))
    if "graph" in files and len(files) > 1:
        raise SenoneError(
            "A graph has its words and LM in it. Give it alone.", Place(files["graph"])
        )
    if "grammar" in files and files.keys() & {"lm", "rescore"}:
        raise SenoneError("A grammar takes the place of the LM. Give one.", Place(files["grammar"]))
    for file in files.values():
        if not file.is_file():  # What is cached goes by the content, which a pipe gives only once.
            raise SenoneError(
                "There is no such file." if not file.exists() else "This must be a plain file.",
                Place(file),
            )
    hashes = {name: request.hashes[name] for name in WORD_FILES if name in files}
    if hashes or request.closed is not None:
        key = digest(key, hashes, request.closed)
    language = _language(parts, request, stored.cache_path(parts.cache, "words", key), notes)
    if (compiled := getattr(parts.decoder.options, "compile_lm", None)) != parts.compiled:
        key = digest(key, compiled)
    if language.grammar and "rescore" in files:
        raise SenoneError("This model has a grammar. Give --lm too.", Place(files["rescore"]))
    if len(language.lm.vocabulary) <= 2 and not (language.spells_unknown or language.grammar):
        raise SenoneError("A closed vocabulary needs words. Give an LM or a lexicon.")
    language = replace(language, grammar=None) if "graph" in files else language
    language = replace(language, guesses=stored.cache_path(parts.cache, "g2p", key))
    passes = Passes(parts.model, parts.decoder, language)
    graph: Callable[[], DecodingGraph | None]
    graph = partial(passes.compile, stored.cache_path(parts.cache, "graph", key))
    if "graph" in files:
        graph = partial(fitting_graph, files["graph"], parts.model.head.units.outputs)
    rescoring = (
        _rescoring(language, files["rescore"], parts.cache, digest(key, request.hashes["rescore"]))
        if "rescore" in files
        else None
    )
    return passes, passes.settings(parts.weights), graph, rescoring


def fitting_graph(path: Path, outputs: int) -> DecodingGraph:
    graph = read_graph(path)
    if (needed := int(graph.graph.arcs["input"].max(initial=0)) + 1) > outputs:
        message = f"This graph reads {needed:,} columns of scores, and the model has {outputs:,}."
        raise SenoneError(message, Place(path))
    return graph


def _language(parts: Parts, request: Request, path: Path, notes: list[Problem]) -> Language:
    """Reading an ARPA file, or spelling all of its words, takes seconds. So the result is kept."""
    lexicon, lm, grammar = map(request.files.get, WORD_FILES)
    pieces = Pieces.of(parts.model.head.units)
    if is_kept := bool(lexicon or lm or grammar or pieces):
        with suppress(SenoneError):
            state, facts = load_arrays(path, mapped=True)
            notes += [
                Problem(message, Place(grammar or lm or lexicon or ""))
                for message in facts["notes"]
            ]
            return replace(Language.restored(state, facts), pieces=pieces)
    with blaming_damage(parts.cache.parent):
        language, own = parts.language(), list[Problem]()
    language = language if request.closed is None else replace(language, closed=request.closed)
    if not is_kept:
        return language
    if (
        own_grammar := Grammar.read(grammar, language.normalizer)
        if grammar
        else not lm and language.grammar
    ):
        guesses = stored.cache_path(parts.cache, "g2p", parts.key)
        language = replace(language, guesses=guesses).with_grammar(own_grammar, lexicon, own)
    elif lexicon or lm:
        language = language.with_files(lexicon, lm, own)
    with suppress(OSError):
        save_arrays(path, language.state(), language.facts() | {"notes": [n.message for n in own]})
    notes += own
    return language


def _rescoring(language: Language, path: Path, cache: Path, key: str) -> Rescoring:
    def compile_both() -> DecodingGraph:
        numbers = language.vocabulary.index
        lm = read_arpa(path, language.normalizer).restricted(language.vocabulary.is_word)
        if len(lm.vocabulary) <= 2:
            raise SenoneError("This language model has none of the model's words.", Place(path))
        known, rarest = len(lm.vocabulary), np.sort(lm.orders[0].log_probs)[1]
        lm = lm.widened(tuple(dict.fromkeys((*lm.vocabulary, *language.lm.vocabulary))))
        lm.orders[0].log_probs[known:] = rarest - MISSING_WORD_COST
        old, new = (ngram_graph(one, numbers, True) for one in (language.lm, lm))
        return DecodingGraph(old, new, ())

    both = cached_graph(stored.cache_path(cache, "lms", key), compile_both)
    assert isinstance(both.lm, Graph)
    return Rescoring(both.graph, both.lm)
