"""`stallwatch demo`: recordings of real faults, or a simulation played into a topic."""
