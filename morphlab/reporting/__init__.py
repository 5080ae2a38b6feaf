"""Views of results: figures, tables, labels, HTML and commands."""
