"""Benchmarks of netc beside its peers, and the PyTorch twins of the examples."""
