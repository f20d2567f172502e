"""`edgeretina serve`: screening over HTTP, for camera software in any language. Needs the extra `serve`."""
