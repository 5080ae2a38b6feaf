"""Morphing attack detection (MAD): single-image (S-MAD) and differential (D-MAD)."""
