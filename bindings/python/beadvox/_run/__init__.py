"""Experiments and their files."""
