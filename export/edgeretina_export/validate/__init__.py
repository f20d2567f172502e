"""Holding a converted network against its float32 self."""
