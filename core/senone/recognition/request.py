"""A model with the files and settings that it is to be used with, and the YAML that holds them."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from senone.confidence.policy import Policy
from senone.errors import Problem, SenoneError
from senone.files import plain_suffix, write_text
from senone.interfaces import AnyDecoder, Options, Place
from senone.run import Run
from senone.spec.choices import Choice, choose, written_path
from senone.spec.document import as_node, as_yaml, read_document
from senone.spec.merging import apply_settings, listed
from senone.spec.validation import validate
from senone.storage import digest, file_hash

PathLike = str | os.PathLike[str]
FILES = ("lm", "lexicon", "rescore", "graph", "grammar")
VOCABULARIES = {"language.vocabulary=open": False, "language.vocabulary=closed": True}
SOURCE = re.compile(r"([a-z][a-z0-9-]+):(.*)")
DEVICE_DECODERS = {"cpu": "viterbi", "cuda": "cuda-viterbi"}
"""They have the same options."""
SUFFIXES = (".yaml", ".yml")


class Saved(Options):
    model: str
    stage: str | None = None
    lm: Path | None = None
    lexicon: Path | None = None
    rescore: Path | None = None
    graph: Path | None = None
    grammar: Path | None = None
    settings: tuple[str, ...] = ()
    tuned: dict[str, float] = {}  # noqa: RUF012
    policies: tuple[Policy, ...] = ()


@dataclass(frozen=True)
class Request:
    model: str
    """A run's folder, or a source's name, a colon, and a name that it knows."""
    settings: tuple[str, ...] = ()
    stage: str | None = None
    files: Mapping[str, Path] = field(default_factory=dict)
    """By their names in `FILES`."""
    tuned: Mapping[str, float] | None = None
    """The decoder's options that `senone tune` chose. With None, those that the run has kept."""
    saved_in: Path | None = None
    policies: tuple[Policy, ...] = ()
    """What `senone calibrate` found, besides any that the run has kept."""
    device: str | None = None
    """Where the graph is searched. With None, the decoder stays as it is."""

    @classmethod
    def of(
        cls,
        model: PathLike,
        settings: Sequence[str],
        stage: str | None,
        device: str | None = None,
        **files: PathLike | None,
    ) -> Self:
        if device not in (None, *DEVICE_DECODERS):
            remedy = "CUDA_VISIBLE_DEVICES picks one of several GPUs."
            raise SenoneError(f"The device is cpu or cuda, and not {device}. {remedy}")
        given, path = {name: Path(file) for name, file in files.items() if file}, Path(model)
        below = cls(os.fspath(model))
        if path.suffix.lower() in SUFFIXES and path.is_file():
            below = cls.read(path)
        displaced = ("lm", "rescore") * ("grammar" in given) + ("grammar",) * ("lm" in given)
        request = cls(
            below.model,
            (*below.settings, *listed(settings)),
            stage or below.stage,
            {name: file for name, file in below.files.items() if name not in displaced} | given,
            below.tuned if stage in (None, below.stage) else None,
            below.saved_in,
            below.policies,
            device,
        )
        for setting in request.decoder_settings:
            if setting.partition("=")[0].split(".")[0].strip() != "decoder":
                raise SenoneError(
                    "Only the decoder can be set for a trained model, as in decoder.beam=13; and"
                    " language.vocabulary, to open or closed.",
                    Place(f"--set {setting}"),
                )
        return request

    @property
    def source(self) -> tuple[str, str] | None:
        match = SOURCE.fullmatch(self.model)
        return (match[1], match[2]) if match and not Path(self.model).exists() else None

    @property
    def decoder_settings(self) -> list[str]:
        return [setting for setting in self.settings if setting not in VOCABULARIES]

    @property
    def closed(self) -> bool | None:
        chosen = [VOCABULARIES[setting] for setting in self.settings if setting in VOCABULARIES]
        return chosen[-1] if chosen else None

    @cached_property
    def hashes(self) -> dict[str, str]:
        hashes = {name: file_hash(file) for name, file in self.files.items()}
        if grammar := self.files.get("grammar"):  # Its suffix says how it is read.
            hashes["grammar"] = digest(hashes["grammar"], plain_suffix(grammar))
        return hashes

    def checkpoint_state(self) -> object:
        """It changes when a source's folder does. Hashing its weights would take seconds."""
        assert self.source
        stats = sorted((file.name, file.stat()) for file in Path(self.source[1]).glob("*"))
        return [
            (name, own.st_size, own.st_mtime) for name, own in stats if not name.endswith(SUFFIXES)
        ] or self.model

    def inputs(self) -> list[Path]:
        """The files that decoding reads."""
        own = Path(self.source[1]).glob("*") if self.source else Run(Path(self.model)).files()
        words = self.files["graph"].with_name("words.txt") if "graph" in self.files else None
        return [*own, *self.files.values(), *filter(None, (words, self.saved_in))]

    def untuned(self) -> Self:
        """So that an earlier tuning does not fix the weights for the next."""
        return replace(self, tuned={})

    def decoder(self, usual: dict[str, Any], kept: Mapping[str, float], place: Place) -> AnyDecoder:
        """The settings are laid over what was tuned, and that over the usual options."""
        choice, tuned = self._choice(usual, place), kept if self.tuned is None else self.tuned
        if tuned := {name: x for name, x in tuned.items() if hasattr(choice.options, name)}:
            choice = self._choice(choice.resolved() | tuned, place)
        if self.device and choice.registration.name in DEVICE_DECODERS.values():
            options = choice.resolved() | {"use": DEVICE_DECODERS[self.device]}
            choice = replace(self, settings=())._choice(options, place)
        elif self.device not in (None, "cpu"):
            message = f"The decoder {choice.registration.name} runs only on a CPU."
            raise SenoneError(f"{message} If the model scores frames, add --set decoder=viterbi.")
        decoder: AnyDecoder = choice.create()
        return decoder

    def _choice(self, options: dict[str, Any], place: Place) -> Choice:
        problems: list[Problem] = []
        document = apply_settings(as_node({"decoder": options}, place), self.decoder_settings)
        if (choice := choose("decoder", document, "", None, problems)) and not problems:
            return choice
        raise SenoneError(problems)

    def without(self, options: Collection[str]) -> Self:
        """Those settings of the decoder."""
        keys = {f"decoder.{option}" for option in options}
        kept = (one for one in self.settings if one.partition("=")[0].strip() not in keys)
        return replace(self, settings=(*kept,))

    def save(self, path: Path) -> None:
        def relative(file: PathLike) -> str:
            return os.path.relpath(Path(file).resolve(), path.resolve().parent)

        prefix, name = (f"{self.source[0]}:", self.source[1]) if self.source else ("", self.model)
        model = prefix + (f"./{relative(name)}" if Path(name).exists() else name)
        saved: dict[str, Any] = {"model": model, "stage": self.stage, "settings": [*self.settings]}
        saved |= {name: relative(file) for name, file in self.files.items()}
        saved |= {"tuned": dict(self.tuned or {}), "policies": [p.stored() for p in self.policies]}
        write_text(path, as_yaml({key: value for key, value in saved.items() if value}))

    @classmethod
    def read(cls, path: Path) -> Self:
        document, place, problems = read_document(path), Place(path), list[Problem]()
        if not isinstance(document.value, dict) or document.value.keys() & {"data", "extends"}:
            message = "This is no model. Give a run, which `senone train` makes from a spec."
            raise SenoneError(message, place)
        if not (saved := validate(Saved, document, "", problems)):
            raise SenoneError(problems)
        model = str(written_path(saved.model, place))
        if match := SOURCE.fullmatch(saved.model):
            is_folder = match[2].startswith((".", "/", "~"))
            model = f"{match[1]}:{written_path(match[2], place) if is_folder else match[2]}"
        files = {
            name: written_path(file, place) for name in FILES if (file := getattr(saved, name))
        }
        return cls(
            model, saved.settings, saved.stage, files, saved.tuned or None, path, saved.policies
        )
