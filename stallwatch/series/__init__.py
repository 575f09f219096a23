"""Records to each subject's recent history and baselines."""
