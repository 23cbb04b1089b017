"""A client of slurmrestd whose token carries a user's name and nothing else about them."""

import base64
import hmac
import json
import time
from contextlib import closing
from http.client import HTTPConnection

from harness.polling import wait_for

# The newest version that both releases of Slurm speak.
API = "/slurm/v0.0.42"
REJECTED_AS_NOBODY = 6010


class Client:
    def __init__(self, address, key, user):
        self._address = address
        self._token = _sign({"sun": user, "exp": int(time.time()) + 3600}, key)

    def submit(self, command):
        """Returns Slurm's reply, which has a `job_id` or `errors`."""
        job = {
            "script": f"#!/bin/sh\n{command}\n",
            "current_working_directory": "/scratch",
            "standard_output": "/scratch/%j.out",
            "environment": ["PATH=/usr/bin:/bin"],
        }
        return self._request("POST", "/job/submit", json.dumps({"job": job}))

    def settled_job(self, job_id):
        """The job's record, once it has ended or been held."""

        def settled():
            (job,) = self._request("GET", f"/job/{job_id}")["jobs"]
            active = {"PENDING", "RUNNING", "COMPLETING"} & set(job["job_state"])
            return job if not active or job["state_reason"] == "JobHeldAdmin" else None

        return wait_for(settled, f"job {job_id} to end")

    def node_states(self):
        return [
            state for node in self._request("GET", "/nodes")["nodes"] for state in node["state"]
        ]

    def _request(self, method, path, body=None):
        headers = {"X-SLURM-USER-TOKEN": self._token, "Content-Type": "application/json"}
        with closing(HTTPConnection(self._address, timeout=60)) as connection:
            connection.request(method, API + path, body, headers)
            return json.load(connection.getresponse())


def _sign(claims, key):
    header = {"alg": "HS256", "typ": "JWT"}
    body = ".".join(_encode(json.dumps(part).encode()) for part in [header, claims])
    return f"{body}.{_encode(hmac.digest(key, body.encode(), 'sha256'))}"


def _encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
