"""Every layer beside its equal in PyTorch: one table, for the reference tests and for timing."""
