"""Decide which switch carries which step, and when."""
