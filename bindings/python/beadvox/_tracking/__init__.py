"""Trackers, their tables and their results."""
