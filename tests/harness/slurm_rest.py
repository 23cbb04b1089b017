"""A client of slurmrestd, and Slurm's own tokens."""

import base64
import hmac
import json
import time
from contextlib import closing
from http.client import HTTPConnection

from harness.polling import wait_for

# The newest version that both releases of Slurm speak.
API, ACCOUNTING_API = "/slurm/v0.0.42", "/slurmdb/v0.0.42"
INVALID_ACCOUNT, REJECTED_AS_NOBODY = 2045, 6010


class Client:
    def __init__(self, address, token):
        self._address = address
        self._token = token

    def submit(self, command, **fields):
        """Returns Slurm's reply, which has a `job_id` or `errors`."""
        job = {
            "script": f"#!/bin/sh\n{command}\n",
            "current_working_directory": "/scratch",
            "standard_output": "/scratch/%j.out",
            "environment": ["PATH=/usr/bin:/bin"],
        }
        return self.request("POST", f"{API}/job/submit", {"job": job | fields})

    def job(self, job_id):
        (job,) = self.request("GET", f"{API}/job/{job_id}")["jobs"]
        return job

    def settled_job(self, job_id):
        """The job's record, once it has ended or been held."""

        def settled():
            job = self.job(job_id)
            active = {"PENDING", "RUNNING", "COMPLETING"} & set(job["job_state"])
            return job if not active or job["state_reason"] == "JobHeldAdmin" else None

        return wait_for(settled, f"job {job_id} to end")

    def node_states(self):
        nodes = self.request("GET", f"{API}/nodes")["nodes"]
        return [state for node in nodes for state in node["state"]]

    def request(self, method, path, body=None):
        """Takes and gives parsed JSON. A reply without a body, such as a 304, gives None."""
        headers = {"X-SLURM-USER-TOKEN": self._token, "Content-Type": "application/json"}
        with closing(HTTPConnection(self._address, timeout=60)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            return json.loads(connection.getresponse().read() or "null")


def token(key, user, **claims):
    """Good for an hour. Without `claims` it has the user's name and nothing else about them."""
    return sign({"sun": user, "exp": int(time.time()) + 3600} | claims, key)


def sign(claims, key):
    header = {"alg": "HS256", "typ": "JWT"}
    body = ".".join(_encode(json.dumps(part).encode()) for part in [header, claims])
    return f"{body}.{_encode(hmac.digest(key, body.encode(), 'sha256'))}"


def _encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
