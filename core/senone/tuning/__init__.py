"""Choosing the weights and the beam of the search, on transcribed speech."""
