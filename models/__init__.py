"""Frozen data: jobs, schedules and plans. Nothing here imports a solver."""
