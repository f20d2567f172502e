"""Prepared photos, and the ways in which training varies them."""
