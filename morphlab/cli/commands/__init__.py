"""One module per command. Each imports torch only when its command runs, so that --help is instant."""
