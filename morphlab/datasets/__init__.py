"""Directories of subjects, pair lists and subject tables."""
