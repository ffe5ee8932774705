"""The provider process that Pulumi's engine talks to."""
