"""Job step handlers, which services enqueue by registered name."""
