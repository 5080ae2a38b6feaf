"""Evaluations over many subjects: vulnerability, detection, de-morphing and calibration."""
