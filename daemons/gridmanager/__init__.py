"""The grid manager: it takes one owner's jobs to grid resources, and runs as that owner.

gridmanager   its whole life, and the steps of one attempt
backend       the protocol that each kind of resource implements
slurm         `batch slurm`
slurm_folder  the folder, script and files of a job in Slurm
condor        `condor SCHEDD POOL`
"""
