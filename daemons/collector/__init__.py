"""The collector is the pool's notice board: it holds every daemon's ads.

Start with `collector`.

    the ads         board, stamping, offline, analysis
    ways in         doors, joining, petitions, vouching, broker
    passing on      orders, tracing
"""
