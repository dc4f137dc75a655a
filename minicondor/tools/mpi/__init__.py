"""`mc_mpirun`, which runs inside every node of a parallel job.

mpirun       the command: node 0 runs the MPI's own launcher, and each node runs what it asks for
launchers    the command lines of Open MPI and MPICH
nodes        the connections between the nodes, which stand in for ssh
"""
