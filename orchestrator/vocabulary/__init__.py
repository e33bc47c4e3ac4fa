"""Tokenizers, their pieces, and the tokens around a sentence."""
