"""One module for each system. An experiment is a function that takes a `Testbed`."""
