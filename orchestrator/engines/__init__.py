"""Translating with a view, on CTranslate2 or on torch."""
