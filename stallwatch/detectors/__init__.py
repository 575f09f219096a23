"""From a history to symptoms, and from symptoms to a cause. Pure; see `registry` for the list."""
