"""Specs: the YAML files that say what to train."""

from .choices import Choice
from .loading import Spec, load_spec
from .stages import Stage

__all__ = ["Choice", "Spec", "Stage", "load_spec"]
