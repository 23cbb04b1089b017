"""A mock of the Google APIs that Terraform's provider calls for roles and their bindings.

It keeps policies, datasets and custom roles, and checks etags. It knows no permission's name and
evaluates no condition.
"""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

ENDPOINTS = {
    "iam": "iam/v1",
    "iam_beta": "iam/v1",
    "resource_manager": "crm/v1",
    "resource_manager_v3": "crm/v3",
    "storage": "storage/v1",
    "secret_manager": "secret/v1",
    "artifact_registry": "registry/v1",
    "big_query": "bigquery/v2",
    "pubsub": "pubsub/v1",
    "compute": "compute/v1",
}
# BigQuery answers with the old names of these roles.
DATASET_ROLES = {"roles/bigquery.dataViewer": "READER", "roles/bigquery.dataEditor": "WRITER"}


class Refused(Exception):
    """Its arguments are an HTTP status and a message."""


class GoogleApis(HTTPServer):
    """Resources are named by their paths, from after the API's version."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.policies, self.datasets, self.roles = {}, {}, {}
        self.writes = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def provider_settings(self):
        base = f"http://127.0.0.1:{self.server_port}"
        endpoints = {f"{api}_custom_endpoint": f"{base}/{path}/" for api, path in ENDPOINTS.items()}
        # In its own universe, the provider keeps asking Google whose token this is.
        return {"access_token": "dummy", "universe_domain": "test.invalid"} | endpoints

    def grants(self):
        """Each (resource, role, member, condition's expression)."""
        return {
            (resource, binding["role"], member, binding.get("condition", {}).get("expression"))
            for resource, policy in self.policies.items()
            for binding in policy.get("bindings", [])
            for member in binding["members"]
        } | {
            (dataset, entry["role"], "serviceAccount:" + entry["userByEmail"], None)
            for dataset, access in self.datasets.items()
            for entry in access
        }

    def answer(self, method, path, body):
        if found := re.fullmatch(r"(.+)[:/](get|set)IamPolicy", path):
            return self.policy(found[1], body["policy"] if found[2] == "set" else None)
        if found := re.fullmatch(r"(b/.+)/iam", path):
            return self.policy(found[1], body if method == "PUT" else None)
        if re.fullmatch(r"projects/[^/]+/datasets/[^/]+", path):
            if method == "PATCH":
                self.datasets[path] = [
                    entry | {"role": DATASET_ROLES.get(entry["role"], entry["role"])}
                    for entry in body["access"]
                ]
            return {"access": self.datasets.get(path, [])}
        if re.fullmatch(r"projects/[^/]+/roles(/[^/:]+)?", path):
            return self.role(method, path, body)
        raise Refused(400, f"the mock has no {method} {path}")

    def policy(self, resource, new):
        resource = re.sub(r"^projects/[^/]+/(serviceAccounts/)", r"\1", resource)
        policy = self.policies.setdefault(resource, {"etag": "AA==", "version": 1})
        if new is not None:
            # An etag is optional: the provider sends none when it empties a bucket's policy.
            if new.get("etag") not in (None, policy["etag"]):
                raise Refused(409, "There were concurrent policy changes")
            for role in (binding["role"] for binding in new.get("bindings", [])):
                if role.startswith("projects/") and role not in self.roles:
                    raise Refused(400, f"Role ({role}) does not exist")
            self.writes += 1
            etag = base64.b64encode(str(self.writes).encode()).decode()
            self.policies[resource] = new | {"etag": etag}
        return self.policies[resource]

    def role(self, method, name, body):
        if method == "POST":
            name = f"{name}/{body['roleId']}"
            self.roles[name] = body["role"] | {"name": name}
        if name not in self.roles:
            raise Refused(404, f"The role named {name} was not found")
        if method == "PATCH":
            self.roles[name] |= body
        if method == "DELETE":
            self.roles[name]["deleted"] = True
        return self.roles[name]


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = unquote(urlsplit(self.path).path).split("/", 3)[3]
        try:
            status, answer = 200, self.server.answer(self.command, path, body)
        except Refused as refused:
            status, message = refused.args
            answer = {"error": {"code": status, "message": message}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
