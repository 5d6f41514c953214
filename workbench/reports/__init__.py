"""What the dashboard and the report show, written once: a section is a list of figures."""
