"""A model's history as one self-contained HTML page."""
