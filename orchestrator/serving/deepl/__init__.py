"""DeepL's protocol, as a layer on the same service."""
