"""The job router: it offers waiting jobs to the routes. Start with `job_router`."""
