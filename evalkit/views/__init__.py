"""Highlighted text, widgets, plots and HTML export."""
