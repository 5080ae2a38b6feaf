"""Experiments on one face or one pair: a request goes through a pipeline, which returns a plain result."""
