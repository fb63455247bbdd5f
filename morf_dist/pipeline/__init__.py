"""Training, enrolment and identification, over an executor."""
