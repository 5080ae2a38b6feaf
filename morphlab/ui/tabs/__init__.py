"""The tabs, in order. Each is one module that defines a `TabSpec`, and one template per job."""

from morphlab.ui.tabs import compare, demorph, detect, how, lesson, morph, noise, reconstruction, study

TABS = [morph.TAB, how.TAB, compare.TAB, noise.TAB, reconstruction.TAB, demorph.TAB, detect.TAB, study.TAB, lesson.TAB]
