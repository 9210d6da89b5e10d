"""From a reader's ratings to a policy that serves their users."""
