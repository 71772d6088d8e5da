"""The before-and-after comparison of source and corrected labels, and the criteria for ending a review."""
