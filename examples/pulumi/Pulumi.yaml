name: batchwright-example
description: A Fargate environment, a queue and a job definition whose every revision has its cost tags.
runtime: python
