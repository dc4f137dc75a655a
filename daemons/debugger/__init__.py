"""`minicondor debug`: a page on which to step through a simulated pool.

    command     the command line and the URL routes (start here)
    session     what each button does
    view        what the page draws

The page takes its looks and its sequence diagram from the dashboard's.
"""
