"""From users' files to batches of token ids."""
