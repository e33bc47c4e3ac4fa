"""What the commands and the Python functions both do. They differ only in their `Reporter`."""
