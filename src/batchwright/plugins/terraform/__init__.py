"""The Terraform and OpenTofu provider. It only translates: every decision is the engine's."""
