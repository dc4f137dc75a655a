"""Ads as text. Layouts are HTCondor's, because scripts cut them by column and by word."""
