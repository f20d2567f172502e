"""Bundles: a folder of graphs, and the bundle manifest that says how to run them. See docs/bundle.md."""

from .folder import Bundle

__all__ = ["Bundle"]
