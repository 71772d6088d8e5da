"""The operations of the review app that write."""
