"""Networks that draw: the generator of `vae-stackgan`, and what shows a feature generator's work."""
