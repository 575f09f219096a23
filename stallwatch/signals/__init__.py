"""The river detector that users import by this path."""
