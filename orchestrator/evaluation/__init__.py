"""Measuring a version, and the gate that decides on those measurements."""
