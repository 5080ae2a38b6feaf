"""Face recognition: matchers, their calibration, scoring, and the LPIPS distance."""
