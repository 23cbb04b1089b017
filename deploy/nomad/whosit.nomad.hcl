# Runs a follower on every Linux client. docs/nomad.md says what the clients need.
#
#   nomad job run -var config=follower.toml whosit.nomad.hcl

variable "config" {
  description = "A follower's whosit.toml, on the machine that submits the job. Paths in it are the clients'."
  type        = string
}

variable "binary" {
  description = "A path, if whosit is not on the agents' PATH."
  type        = string
  default     = "whosit"
}

variable "install" {
  description = "Whether to install the NSS module. An agent under `whosit exec` already has it."
  type        = bool
  default     = true
}

job "whosit" {
  type      = "system"
  node_pool = "all"
  # Other jobs need their users, so it must not be what they preempt.
  priority = 90

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "follower" {
    restart {
      mode  = "delay"
      delay = "5s"
    }

    dynamic "task" {
      for_each = var.install ? ["install"] : []
      labels   = [task.value]

      content {
        driver = "raw_exec"

        lifecycle {
          hook = "prestart"
        }

        config {
          command = var.binary
          args    = ["install"]
        }

        resources {
          cpu    = 50
          memory = 64
        }
      }
    }

    # The snapshot is in the client's /var/lib/whosit, and outlasts the allocation.
    task "serve" {
      driver = "raw_exec"

      config {
        command = var.binary
        args    = ["--config", "${NOMAD_SECRETS_DIR}/whosit.toml", "serve"]
      }

      template {
        data        = file(var.config)
        destination = "secrets/whosit.toml"
        perms       = "600"
      }

      resources {
        cpu    = 50
        memory = 256
      }
    }
  }
}
