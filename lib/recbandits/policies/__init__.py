"""Policies, a module for each chapter. They see a `Task` and their own rewards, never a world."""
