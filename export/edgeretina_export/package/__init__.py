"""Writing bundles, and taking in a user's own network."""
