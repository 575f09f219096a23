"""The causes in what workers depend on: their memory, their database and their Redis."""
