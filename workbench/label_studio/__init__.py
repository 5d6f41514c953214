"""Label Studio: its server, its labelling view and synchronisation."""
