"""The real OpenTofu and providers, which prepare.sh has fetched."""

import json

from harness.commands import output, run

LAB = "/labs/opentofu"
ENVIRONMENT = {"TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "TF_CLI_ARGS": "-no-color"}


class Tofu:
    """Works in a folder that holds a root module, with every endpoint pointing at the mock."""

    def __init__(self, folder, google):
        self.folder = folder
        self.write("provider", {"provider": {"google": google.provider_settings()}})
        self.ok("init", f"-plugin-dir={LAB}/plugins")

    def __call__(self, *arguments):
        return run(f"{LAB}/bin/tofu", *arguments, cwd=self.folder, env=ENVIRONMENT)

    def ok(self, *arguments):
        return output(f"{LAB}/bin/tofu", *arguments, cwd=self.folder, env=ENVIRONMENT)

    def write(self, name, blocks):
        (self.folder / f"{name}.tf.json").write_text(json.dumps(blocks))

    def events(self, *arguments):
        """What a command says under -json, as (type, details)."""
        events = map(json.loads, self.ok(*arguments, "-json").splitlines())
        return [(it["type"], it.get("hook") or it.get("change")) for it in events]

    def planned(self):
        """Every resource instance of a new plan."""
        self.ok("plan", "-out=plan")
        return json.loads(self.ok("show", "-json", "plan"))["resource_changes"]
