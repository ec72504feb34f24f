"""Lattices: from the paths of a search to rival words, and what follows from those."""
