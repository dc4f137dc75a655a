# When a rescue file is written, and the DAG_Status, after FINAL and ABORT-DAG-ON.
step
script note.sh <<<'code=$1; shift; echo "$*" >>"$WORK/notes"; exit $code'
touch fail.A
printf '%s\n' 'JOB A step.sub' 'JOB B step.sub' 'PARENT A CHILD B' 'FINAL F step.sub' > one.dag
run_dag one.dag; ls one.dag.resc*; condor_history 1 -af DAG_Status DAG_NodesTotal DAG_NodesDone DAG_NodesFailed DAG_NodesFutile
printf '%s\n' 'JOB A step.sub' 'ABORT-DAG-ON A 1 RETURN 2' 'FINAL F step.sub' 'SCRIPT PRE F note.sh 0 $DAG_STATUS $FAILED_COUNT' > two.dag
run_dag two.dag; ls two.dag.resc*
printf '%s\n' 'JOB A step.sub' 'ABORT-DAG-ON A 1 RETURN 0' > three.dag
run_dag three.dag; ls three.dag.resc*
printf '%s\n' 'JOB A step.sub' 'ABORT-DAG-ON A 1' 'SCRIPT POST A note.sh 0 post $RETURN' > four.dag
run_dag four.dag; ls four.dag.resc*
cat notes; condor_history -constraint 'JobUniverse==7' -af DAG_Status
