"""The whole loop, with known labels standing in for the expert."""
