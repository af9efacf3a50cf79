"""Joins its job, and no more."""

from graphlift.runtime.hosts import job

job.join()
