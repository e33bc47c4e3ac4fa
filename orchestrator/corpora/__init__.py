"""From users' files to clean sentence pairs: finding, reading, cleaning and holding out."""
