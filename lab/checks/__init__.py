"""Tests on real systems that take too long to install for CI: make lab-checks."""
