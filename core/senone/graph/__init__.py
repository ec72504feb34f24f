"""From words to the flat graphs that a decoder searches."""
