"""Checks converted networks against the float32 reference."""
