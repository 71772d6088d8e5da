"""Job step handlers of the review app."""
