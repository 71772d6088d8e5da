"""The forms of the review app."""
