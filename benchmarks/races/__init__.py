"""The races of `peers.py`. Each yields the figures of one round after another."""
