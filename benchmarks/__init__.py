"""Measurements that take too long, or need too much data, to be tests. Run each as `python -m benchmarks.NAME`."""
