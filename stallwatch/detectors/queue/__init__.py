"""The causes of a queue, written once for every system, and the symptoms that they share."""
