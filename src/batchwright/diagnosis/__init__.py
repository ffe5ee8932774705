"""Why a job has not started, or has failed. It only reads."""
