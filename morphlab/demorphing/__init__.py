"""De-morphing: recovering the contributing subjects from a morph, with or without a reference photo."""
