"""The neural networks, their weights files, and the devices that they run on."""
