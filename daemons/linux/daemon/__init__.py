"""The real Host's side for daemons: the spawner, the network and the log."""
