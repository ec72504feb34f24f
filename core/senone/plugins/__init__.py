"""Finding the installed plugins and creating their components."""

from .catalogue import Catalogue, Entry, hookimpl, installed

__all__ = ["Catalogue", "Entry", "hookimpl", "installed"]
