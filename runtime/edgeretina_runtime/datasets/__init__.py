"""Manifests: spreadsheets that list photos, with their labels and splits."""
