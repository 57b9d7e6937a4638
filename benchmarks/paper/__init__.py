"""The SWOT paper: its cases, its published results and its model."""
