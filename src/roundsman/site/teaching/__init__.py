"""Teaching a running site's points: their examples, the teaching itself, and each model's versions."""
