"""One module per export format. `export` lists the formats."""
