"""Runs a photo through a bundle, and turns the output tensors into a `Result`."""
