"""From a step of a plan to a stored version, on any `Runner`. Imports neither Ray nor MLflow."""
