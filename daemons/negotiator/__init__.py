"""The negotiator decides whose jobs get which slots."""
