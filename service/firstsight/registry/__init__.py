"""What users said about their classes, in SQLite or PostgreSQL. It knows nothing of models."""
