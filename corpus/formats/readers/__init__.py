"""One module per input format. `registry` lists the formats, and `detection` selects one for a file."""
