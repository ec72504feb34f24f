"""Words: their written form, their pronunciations and their probabilities."""
