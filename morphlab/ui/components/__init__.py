"""Groups of controls that several tabs, or the whole page, use."""
