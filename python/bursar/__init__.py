"""A client for the bursar GPU scheduler, and the two calls that a training loop needs."""

from bursar._client import Budget, Client
from bursar._errors import Error, Refused, Unreachable
from bursar._in_job import saved, stopping
from bursar._jobs import Array, Job
from bursar._options import Options

__all__ = ["Array", "Budget", "Client", "Error", "Job", "Options", "Refused", "Unreachable", "saved", "stopping"]
