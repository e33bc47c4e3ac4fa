"""Training text that is mixed in with an episode's corpora."""
