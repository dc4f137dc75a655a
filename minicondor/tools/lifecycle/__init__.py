"""Starting and stopping a pool."""
