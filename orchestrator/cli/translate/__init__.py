"""The `translate` command: files and folders, or standard input line for line."""
