"""File transfer, as the starter, the shadow and the schedd share it.

between daemons   user_files
URLs              url_transfers, plugins (which ones exist), plugin_call, proxy_variables
checkpoints       remote_checkpoint, checkpoint_cleanup
hooks             hooks
results           failures (hold reasons), transfer_stats, transfer_history
"""
