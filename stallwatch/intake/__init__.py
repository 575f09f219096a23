"""Sources to closed ticks: watermarks, sorting and recordings."""
