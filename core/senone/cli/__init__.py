"""The command line. Nothing else in Senone imports it."""
