"""Benchmarks. Run each as `python -m benchmarks.NAME`."""

import os

# gradio_client reports each new client to Hugging Face unless this is set before it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
