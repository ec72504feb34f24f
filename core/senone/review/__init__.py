"""Results that wait for a person, and the answers that they get."""
