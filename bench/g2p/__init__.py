"""Trains examples/g2p with PyTorch and records the beams that netc must reproduce."""
