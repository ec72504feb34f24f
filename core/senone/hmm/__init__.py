"""HMM states: how they are tied, and how they are aligned with speech."""
