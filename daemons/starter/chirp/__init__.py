"""Answering a job's chirp requests: about its ad here, about its files through the shadow."""
