"""The real Host's side for jobs: processes, cgroups and namespaces."""
