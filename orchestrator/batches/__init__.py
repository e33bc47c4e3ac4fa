"""Tokenised text on disk, and the batches that are drawn from it."""
