"""From a file's bytes to validated columns: formats, headers, roles, ids and numbers."""
