"""How far a result can be trusted, and when to ask a person."""
