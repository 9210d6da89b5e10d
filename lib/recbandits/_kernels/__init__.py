"""All the compiled code, a module for each job. Callers validate its input."""
