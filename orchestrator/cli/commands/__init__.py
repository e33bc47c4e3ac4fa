"""Declares the commands and their options. Each imports its work only when it runs."""
