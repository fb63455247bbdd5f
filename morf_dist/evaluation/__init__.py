"""Experiments, metrics, reports and synthetic people."""
