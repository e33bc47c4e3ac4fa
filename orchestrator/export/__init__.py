"""A direction as a folder that works without Lingraft."""
