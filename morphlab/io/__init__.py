"""Reading and writing files: photos, JSON documents, tensors and provenance records."""
