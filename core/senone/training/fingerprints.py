"""Hashes of everything that a stored result depends on, so that nothing stale is reused."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from importlib.util import find_spec
from pathlib import Path

from senone.corpus.audio import audio_suffixes
from senone.corpus.speakers import in_canonical_order, recording_key
from senone.interfaces import Utterance
from senone.kernels import in_threads
from senone.run import Run
from senone.spec import Choice, Spec, Stage
from senone.storage import digest, file_hash

from .preparation import Preparation

FILES_AT_ONCE = 32


@dataclass(frozen=True)
class StageKeys:
    frontend: str
    """Of all that makes the stage's features, apart from the audio that they are made of."""
    perturbation: str
    dev_features: str
    model: str
    graph: str

    def features(self, perturbation: str) -> str:
        return digest(self.frontend, perturbation)


@dataclass(frozen=True)
class RunKeys:
    language: str
    stages: dict[str, StageKeys]
    inputs: dict[str, str]
    """By a name that tells the user what has changed."""

    def in_use(self) -> set[str]:
        stages = self.stages.values()
        features = (keys.features(other.perturbation) for keys in stages for other in stages)
        return {self.language, *features, *(key for keys in stages for key in astuple(keys))}


def run_keys(spec: Spec, prepared: Preparation) -> RunKeys:
    language, splits = prepared.language, prepared.splits
    sets = {"training": splits.train, "dev": splits.dev, "test": splits.test}
    parts = {name: in_canonical_order(utterances) for name, utterances in sets.items()}
    audio = {name: _audio_key(utterances) for name, utterances in parts.items()}
    text = {name: digest([u.text for u in utterances]) for name, utterances in parts.items()}
    words = prepared.words_key
    language_key = digest(language.state(), words, language.closed)
    decoder = _component_key(spec.decoder)
    stages: dict[str, StageKeys] = {}
    inputs = {f"the {name} audio": key for name, key in audio.items()}
    inputs |= {f"the {name} transcripts": key for name, key in text.items()}
    inputs |= {"the language": language_key, "the decoder": decoder}
    inputs |= {"Senone itself": _source_hash("senone")}
    for stage in spec.stages:
        # The decoder aligns, but always with its default options.
        aligner = _component_key(stage.decoder, [*type(stage.decoder.options).model_fields])
        compiles = getattr(stage.decoder.options, "compile_lm", None)
        changing = [_component_key(choice) for choice in stage.augment if choice.create().copies]
        perturbation = digest(changing, spec.seed) if changing else ""
        origin, feeder = _origin_key(stage, stages), stages.get(stage.features_from or "")
        made_by = (
            feeder.model
            if feeder
            else (_component_key(stage.components["frontend"]), origin or perturbation)
        )
        frontend = digest(made_by, audio["training"], inputs["Senone itself"])
        # A model that adapts makes dev's features by recognising it.
        dev = digest(frontend, audio["dev"], feeder and (feeder.graph, decoder, text["dev"]))
        seed = spec.seed if stage.model.is_network or stage.augment else None
        # A run may be resumed with another number of workers.
        components = [
            _component_key(one, ["workers"] * (one.registration.kind == "parallelizer"))
            for one in stage.choices
        ]
        choices = digest(components, stage.training.model_dump(), seed)
        source = stage.align_with and stages[stage.align_with].model
        judged_on = stage.model.is_network and (dev, text["dev"])
        model = digest(
            frontend, choices, text["training"], words, aligner, source, origin, judged_on
        )
        stages[stage.name] = StageKeys(
            frontend, perturbation, dev, model, digest(model, language_key, compiles)
        )
        outside = origin if isinstance(stage.init_from, Path) else stage.init_from
        inputs[f'the stage "{stage.name}"'] = digest(
            choices, stage.align_with, stage.features_from, outside
        )
    inputs["the list of stages"] = digest([*stages])
    return RunKeys(language_key, stages, inputs)


def _origin_key(stage: Stage, earlier: dict[str, StageKeys]) -> str | None:
    """Of the model that `init_from` names."""
    if not isinstance(stage.init_from, Path):
        return stage.init_from and earlier[stage.init_from].model
    return digest([file_hash(path) for path in sorted(Run(stage.init_from).files()[1:])])


def _audio_key(utterances: Sequence[Utterance]) -> str:
    """By content, so that a corpus may be moved or copied."""
    sources = [*dict.fromkeys(map(recording_key, utterances))]
    found = in_threads(lambda source: _source_state(*source), sources, together=FILES_AT_ONCE)
    states = dict(zip(sources, found, strict=True))
    return digest(
        [
            (u.id, u.speaker, u.session, u.audio.start, u.audio.end, u.audio.channel)
            for u in utterances
        ],
        [states[recording_key(u)] for u in utterances],
    )


def _source_state(path: Path, command: str | None) -> object:
    """It includes whether the means to read it are installed, as that decides what is read."""
    if command is None:
        return file_hash(path), path.suffix.lower() in audio_suffixes()
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    return command, [(file_hash(Path(word)), bool(shutil.which(word))) for word in words]


def _component_key(choice: Choice, without: Sequence[str] = ()) -> str:
    package = choice.entry.registration.factory.partition(":")[0].partition(".")[0]
    options = {name: value for name, value in choice.resolved().items() if name not in without}
    files = {
        name: _contents_key(value) for name, value in choice.options if isinstance(value, Path)
    }
    return digest(options | files, _source_hash(package))


def _contents_key(path: Path) -> str:
    return digest([file_hash(file) for file in (path, *sorted(path.rglob("*")))])


def _source_hash(package: str) -> str:
    found = find_spec(package)
    if found is None:
        return "missing"
    folders = [Path(folder) for folder in found.submodule_search_locations or ()]
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    computing = [file for file in files if (package, file.parent.name) != ("senone", "cli")]
    return digest([file_hash(file) for file in computing or [Path(found.origin or "")]])
