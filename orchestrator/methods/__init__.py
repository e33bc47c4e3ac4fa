"""Methods: which weights an episode may train."""
