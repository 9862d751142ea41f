"""From a photo's features and a collection's classes to an answer."""
