"""What the trainer reads: photos, their features, and splits of them."""
