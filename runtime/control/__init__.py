"""The controller: which calls run on the plan, and when each switch changes."""
