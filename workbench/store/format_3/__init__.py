"""Parts of the migration to project format 3."""
