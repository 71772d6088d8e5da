"""Job step handlers. Each loads its object by id and calls one service, which is imported on first use."""
