"""Grammars: what may be said, and what it means."""

from .source import Grammar

__all__ = ["Grammar"]
