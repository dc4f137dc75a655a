"""The rule for a job's X.509 proxy."""

import os
import time

from minicondor.submit.job import Attributes, Job, absolute


def x509_proxy(job: Job) -> Attributes:
    name, command = job.file_name("x509userproxy"), "x509userproxy"
    if name is not None:
        path = absolute(job.initial_folder(), name)
    elif job.boolean(command := "use_x509userproxy"):
        usual = job.macros.environ.get("X509_USER_PROXY") or f"/tmp/x509up_u{os.getuid()}"
        path = absolute(job.folder, usual)
    else:
        return {}
    from minicondor.model.x509_proxy import proxy_attributes

    try:
        with open(path, "rb") as file:
            attributes = proxy_attributes(file.read(1 << 20))
    except OSError as error:
        raise job.error(command, f"cannot read the proxy {path}: {error.strerror}") from None
    except ValueError:
        raise job.error(command, f"the proxy {path} holds no X.509 certificate") from None
    left = int(attributes["x509UserProxyExpiration"]) - time.time()
    if left < job.config.integer("CRED_MIN_TIME_LEFT"):
        state = "has expired" if left <= 0 else f"expires in {left:.0f} s (CRED_MIN_TIME_LEFT)"
        raise job.error(command, f"the proxy {path} {state}; make a new one")
    return {"x509userproxy": path, **attributes}
