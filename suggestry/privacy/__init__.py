"""Erase a user, hand them what is stored about them, and keep backups that erasure reaches."""
