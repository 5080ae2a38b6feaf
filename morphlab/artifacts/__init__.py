"""Optional models and data sets: their declarations, download and installation. Nothing is downloaded unasked."""
