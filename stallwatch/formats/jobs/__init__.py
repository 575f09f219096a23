"""Job tables: their rows as job events, whether dumped, streamed or polled."""
