"""Face detection, alignment, and registration of two faces to a common shape."""
