"""Unattended passes and the services that run them."""
