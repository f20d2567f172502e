"""Laying masks and marks on a photo."""
