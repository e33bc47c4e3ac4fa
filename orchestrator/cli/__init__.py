"""The `lingraft` command."""
