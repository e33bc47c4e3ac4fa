"""The one training loop. It needs torch and transformers, and neither Ray nor MLflow."""
