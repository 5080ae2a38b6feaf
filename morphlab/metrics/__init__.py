"""Metrics of face matchers, morph detectors and image quality."""
