"""A CTC checkpoint as a whole recogniser."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from senone.errors import SenoneError
from senone.interfaces import Floats, Frontend, Options, Place, Pretrained, Source

from . import checkpoint

PROBE_SECONDS = (1, 3)


class Checkpoints(Source):
    def open(self, name: str) -> Pretrained:
        config = checkpoint.read("AutoConfig", "config.json", name)
        if type(config) not in checkpoint.library().MODEL_FOR_CTC_MAPPING:
            message = (
                f"This is a {config.model_type} model, and only those with CTC can be decoded."
            )
            raise SenoneError(message, Place(name))
        network = checkpoint.read_network("AutoModelForCTC", name)
        extractor = checkpoint.read("AutoFeatureExtractor", "preprocessor", name)
        tokenizer = checkpoint.read("AutoTokenizer", "vocabulary", name)
        names = {column: token for token, column in tokenizer.get_vocab().items()}
        tokens = [names.get(column, "") for column in range(config.vocab_size)]
        # The attribute of that name can fall back to "|" when a tokenizer is read again.
        separator = tokenizer.special_tokens_map.get("word_delimiter_token")
        # Models converted from fairseq may write their blank as <s>, so none of these is a label.
        silent = set(tokenizer.all_special_tokens) - {separator}
        blank = config.pad_token_id if config.pad_token_id is not None else tokenizer.pad_token_id
        blanks = [blank, *(column for column, token in enumerate(tokens) if token in silent)]
        written = ["" if token in silent else token for token in tokens]
        scorer = Logits(network, extractor, blanks)
        return Pretrained(scorer, written, blank, separator if separator in tokens else None)


class Logits(Frontend[Options]):
    """The first of the `blanks` gets the highest logit of them all."""

    frame_rate = 0.0

    def __init__(self, network: Any, extractor: Any, blanks: list[int]) -> None:
        super().__init__(Options())
        self.network, self.extractor, self.blanks = network, extractor, blanks
        self.sample_rate, config = extractor.sampling_rate, network.config
        if hasattr(config, "conv_stride") and not getattr(config, "add_adapter", False):
            self.frame_rate = self.sample_rate / int(np.prod(config.conv_stride))
        else:
            clips = (np.zeros(seconds * self.sample_rate, np.float32) for seconds in PROBE_SECONDS)
            frames = [len(self.extract(clip)) for clip in clips]
            self.frame_rate = float(np.ptp(frames) / np.ptp(PROBE_SECONDS))

    def configure(self, corpus_rate: int) -> None:
        pass

    @property
    def size(self) -> int:
        return int(self.network.config.vocab_size)

    @property
    def lookahead(self) -> None:
        return None

    def extract(self, samples: Floats) -> Floats:
        logits = checkpoint.run(self.network, self.extractor, samples, self.size, self.frame_rate)
        logits[:, self.blanks[0]] = logits[:, self.blanks].max(axis=1)
        return logits

    def extract_all(self, recordings: Sequence[Floats], device: str) -> Sequence[Floats]:
        return checkpoint.run_each(self.network, self.extract, recordings, device)
