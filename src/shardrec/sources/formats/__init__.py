"""A reader for each file format. `sources.reader` says what one provides."""
