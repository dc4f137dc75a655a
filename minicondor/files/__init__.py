"""Which files a job takes and leaves, and the blocking work of reading and writing them.

`plan` reads the job's ad. A sender lists files (`walking`) and reads them into batches (`packing`);
a receiver decides where each name may go (`destinations`) and writes it there (`unpacking`).
"""
