"""Corpora: listing their utterances, reading their audio and preparing them for training."""
