# What POST is told of signals, failed clusters and PRE; a retried sub-DAG goes on from its rescue file.
step
script note.sh <<<'code=$1; shift; echo "$*" >>"$WORK/notes"; exit $code'
script sig.sh <<<'kill -9 $$'
script multi.sh <<<'[[ $1 == 1 ]] && exit 5; sleep 20'
printf '%s\n' 'executable = sig.sh' queue > sig.sub
printf '%s\n' 'executable = multi.sh' 'arguments = $(Process)' 'queue 3' > multi.sub
touch fail.x
printf '%s\n' 'JOB w step.sub' 'JOB x step.sub' 'PARENT w CHILD x' > in.dag
cat > w.dag <<'E'
JOB sig sig.sub
JOB multi multi.sub
JOB pre step.sub
JOB noop none.sub NOOP
JOB done step.sub DONE
JOB after step.sub
SUBDAG EXTERNAL sub in.dag
RETRY sub 1
PARENT done CHILD after
SCRIPT PRE pre note.sh 6 pre $RETRY
SCRIPT POST sig note.sh 0 $JOB $RETURN $PRE_SCRIPT_RETURN
SCRIPT POST multi note.sh 0 $JOB $RETURN
SCRIPT POST pre note.sh 1 $JOB $RETURN $PRE_SCRIPT_RETURN
SCRIPT POST noop note.sh 0 $JOB $RETURN
RETRY pre 1
E
run_dag -AlwaysRunPost w.dag
sort notes; sort order; grep ^DONE w.dag.rescue001 | sort; ls *rescue*; condor_history 1 -af DAG_NodesTotal DAG_NodesDone DAG_NodesFailed
