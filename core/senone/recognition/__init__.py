"""Transcribing and aligning speech with a trained model."""
