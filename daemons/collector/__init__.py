"""The collector is the pool's notice board: it holds every daemon's ads."""
