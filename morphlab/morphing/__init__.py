"""Settings, presets, and the methods that morph two aligned faces."""
