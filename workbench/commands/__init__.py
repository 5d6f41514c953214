"""The commands that join several floors."""
