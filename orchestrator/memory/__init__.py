"""The translation memory: reviewed pairs that answer a text, or advise the model on it."""
