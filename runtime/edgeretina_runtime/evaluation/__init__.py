"""Scoring a bundle against labels, and fitting its thresholds to them."""
