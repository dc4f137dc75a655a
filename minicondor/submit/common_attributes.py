"""The attributes that people commonly name in a submit file, by their names in lower case."""

_OF_SLOTS = """
    Arch Cpus DetectedCpus DetectedMemory Disk FileSystemDomain GPUs HasContainer HasDocker
    HasFileTransfer HasSingularity Machine Memory Name OpSys OpSysAndVer OpSysLongName
    OpSysMajorVer OpSysName OpSysShortName OpSysVer TotalCpus TotalDisk TotalGPUs TotalMemory
    TotalSlotCpus TotalSlotDisk TotalSlotGPUs TotalSlotMemory UidDomain
"""
_OF_JOBS = """
    ClusterId DiskUsage ExecutableSize ImageSize MemoryUsage NumJobStarts ProcId RequestCpus
    RequestDisk RequestGPUs RequestMemory TransferInputSizeMB
"""
ATTRIBUTES = {name.lower(): name for name in (_OF_SLOTS + _OF_JOBS).split()}
