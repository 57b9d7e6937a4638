"""A fabric emulated on one machine."""
