"""Maps a collector's metric name and labels to a series in our vocabulary."""
