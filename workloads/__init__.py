"""Importers and planners, each of which ends in a job or a plan."""
