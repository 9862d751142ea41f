"""What the methods that generate features share."""
