"""Specs: the YAML files that say what to train."""

from .loading import Choice, Spec, Stage, load_spec

__all__ = ["Choice", "Spec", "Stage", "load_spec"]
