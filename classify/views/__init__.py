"""The Classify and Compression pages."""
