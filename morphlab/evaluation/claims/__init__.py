"""The claims of Fast-DiM and SDeMorph, and the verdict on each from a study's records."""
