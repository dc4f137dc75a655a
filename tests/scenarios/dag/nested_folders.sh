# Splices and sub-DAGs keep their folders and ALL_NODES, and priorities add up.
step
script where.sh <<<'echo "$* ${PWD/#$WORK/W}" >>"$WORK/order"'
mkdir -m 777 sp sp/in sub
for d in sp sp/in sub .; do printf '%s\n' "executable = $WORK/where.sh" 'arguments = $(JOB) $(v)' queue > $d/w.sub; done
cp where.sh sp/in/
printf '%s\n' 'JOB a w.sub' 'JOB b w.sub DIR in' 'SCRIPT PRE b where.sh pre $JOB' 'INCLUDE inc.dag' 'PARENT a CHILD b' 'PARENT b CHILD c' 'VARS ALL_NODES v="s-$(JOB)"' > sp/s.dag
echo 'JOB c w.sub' > sp/inc.dag;  echo 'JOB c w.sub' > inc.dag
printf '%s\n' 'JOB x w.sub' 'PRIORITY x 2' > sub/i.dag
printf '%s\n' 'SPLICE S s.dag DIR sp' 'SUBDAG EXTERNAL I i.dag DIR sub' 'JOB z w.sub' 'PARENT S CHILD I' 'PARENT I CHILD z' 'PRIORITY I 10' 'VARS ALL_NODES v="top"' > w.dag
run_dag -priority 100 -batch-name bb w.dag
cat order; past DAGNodeName DAGManJobId JobPrio JobBatchName
