"""Every failure over HTTP is `{"detail": one message}`."""

import json

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from qsr.errors import InputError, QsrError
from qsr.serve.service import NotFoundError, ReadOnlyError

_STATUSES = {NotFoundError: 404, ReadOnlyError: 403, InputError: 422, QsrError: 409}


def explain_refusals(app: FastAPI) -> None:
    @app.exception_handler(QsrError)
    async def refused(_: Request, error: QsrError) -> Response:
        return _reply(next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        if problem["type"] == "json_invalid":
            return _reply(422, f"the body is not JSON: {problem['ctx']['error']}")
        if isinstance(problem.get("input"), bytes):
            return _reply(422, "send the body as JSON, with the header Content-Type: application/json")
        where = ".".join(
            str(part) for part in problem["loc"][1:] or ["the body"] if part != "constrained-int"
        )
        message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        return _reply(422, f"{where:.100}: {message}")


def _reply(status: int, message: str) -> Response:
    # In ASCII, since the message may quote what is not valid Unicode.
    return Response(json.dumps({"detail": message}), status, media_type="application/json")
