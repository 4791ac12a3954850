"""Distributions, paired comparison, thresholds and agreement."""
