# Stopping the pool gives a job the time to save its work that it asked for.
minicondor up --unset SHUTDOWN_GRACEFUL_TIMEOUT >&2  # which a test pool shortens
script job.sh <<'EOF'
trap 'sleep 12; echo yes >"$WORK/saved"; exit 1' TERM
touch "$WORK/started"
while :; do sleep 0.2; done
EOF
submit <<<$'executable = job.sh\njob_max_vacate_time = 60\nqueue'
await_file started
await_event 001 1.0
minicondor down >&2
show saved
