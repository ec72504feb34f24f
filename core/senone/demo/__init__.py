"""A small synthetic corpus, and the spec that `senone demo` trains on it."""

from pathlib import Path

SPEC = Path(__file__).with_name("spec.yaml")
