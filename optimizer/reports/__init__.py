"""Schedules and sweeps for people to read: text, charts and traces. Loads no solver."""
