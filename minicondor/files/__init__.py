"""Which files a job transfers, and the blocking work of reading and writing them.

`plan` reads the job's ad. A sender lists files (`walk`) and reads them into batches (`pack`);
a receiver decides where each name may go (`destinations`) and writes it there (`unpack`).
`public` keeps the copies that go over HTTP.
"""
