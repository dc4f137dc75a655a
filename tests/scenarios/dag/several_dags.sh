# Several DAGs share numbered rescue files, which -dorescuefrom and -force set aside.
step
touch fail.1.A
echo 'JOB A step.sub' | tee a.dag > b.dag
run_dag a.dag b.dag; sort order; ls *rescue*; grep ^DONE *rescue001; past JobBatchName
run_dag a.dag b.dag; ls *rescue*
run_dag -dorescuefrom 1 a.dag b.dag; ls *rescue*
rm fail.1.A; run_dag -f a.dag b.dag; ls *rescue*; sort order
