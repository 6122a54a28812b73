"""Airflow's execution API, served by plain calls on the calling thread.

Airflow builds every route for every API version (5 s), then crosses threads some ten times in each request.
Here the same routes run in their newest version only, each group of them built when first asked for.
"""

import contextvars
import inspect
from collections.abc import Coroutine
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from typing import Any, TypeVar

import httpx2
import svcs
from airflow import settings
from airflow.api_fastapi.common.exceptions import init_error_handlers
from airflow.api_fastapi.common.telemetry import NATIVE_TELEMETRY_DISABLED
from airflow.api_fastapi.execution_api.in_process import _configure_in_process_auth
from airflow.api_fastapi.execution_api.routes import execution_api_router
from airflow.api_fastapi.execution_api.versions import bundle
from fastapi import FastAPI
from sqlalchemy.ext.asyncio import AsyncSession

from daglab.bridge.patching import around, instead_of

T = TypeVar("T")
_PREFIX = "/execution"  # as on a real server; without a prefix, FastAPI builds every route at once to check its path
_serving = contextvars.ContextVar("serving", default=False)
_inspected: dict[Any, Any] = {}


class Transport(httpx2.BaseTransport):
    """Hands each request of Airflow's API client straight to the app."""

    writes = 0  # requests so far that may have changed something

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        Transport.writes += request.method not in ("GET", "HEAD")
        return contextvars.Context().run(_serve, request)


def _serve(request: httpx2.Request) -> httpx2.Response:
    _serving.set(True)
    bundle.api_version_var.set(bundle.versions[0].value)
    sent: list[Any] = []

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": request.read()}

    async def send(message: Any) -> None:
        sent.append(message)

    scope = {
        "type": "http",
        "method": request.method,
        "path": _PREFIX + request.url.path,
        "query_string": request.url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
    }
    _finish(app()(scope, receive, send))
    start, *body = sent
    return httpx2.Response(start["status"], headers=start["headers"], content=b"".join(part["body"] for part in body))


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    coroutine.close()
    raise RuntimeError("A route of the execution API waited for an event loop, and daglab runs none.")


@cache
def app() -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=NATIVE_TELEMETRY_DISABLED)
    app.include_router(execution_api_router, prefix=_PREFIX)
    app.state.svcs_registry = svcs.Registry()
    init_error_handlers(app)
    _configure_in_process_auth(app)
    return app


class _InlineSession(AsyncSession):
    """A session for the async routes that uses the plain SQLite driver, and so never has to wait."""

    def __init__(self) -> None:
        super().__init__(sync_session_class=lambda **_: settings.NonScopedSession())  # type: ignore[arg-type, misc]

    async def __aexit__(self, *outcome: Any) -> None:
        self.sync_session.close()


@instead_of("airflow.settings:AsyncSession")
def inline_sessions(_stock: Any) -> Any:
    """Give async routes the plain SQLite driver. The async one waits for a thread, and the engine has no event loop."""
    return _InlineSession


@around(
    "fastapi.routing:run_in_threadpool",
    "fastapi.dependencies.utils:run_in_threadpool",
    "starlette._exception_handler:run_in_threadpool",
)
async def call_inline(stock: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run FastAPI's plain routes and dependencies on this thread, because the engine has no event loop."""
    return function(*args, **kwargs) if _serving.get() else await stock(function, *args, **kwargs)


@around("fastapi.dependencies.utils:_solve_generator")
async def enter_inline(stock: Any, *, dependant: Any, stack: Any, sub_values: Any, request: Any) -> Any:
    """Run FastAPI's generator dependencies on this thread, because the engine has no event loop."""
    if not _serving.get():
        return await stock(dependant=dependant, stack=stack, sub_values=sub_values, request=request)
    if inspect.isasyncgenfunction(dependant.call):
        return await stack.enter_async_context(asynccontextmanager(dependant.call)(**sub_values))
    return stack.enter_context(contextmanager(dependant.call)(**sub_values))


@around("fastapi.dependencies.utils:get_dependant", for_speed=True)
def inspect_once(stock: Any, **options: Any) -> Any:
    """Cache FastAPI's inspection of dependencies, which it repeats in each request once any is overridden."""
    if not _serving.get():
        return stock(**options)
    key = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in options.items())
    if key not in _inspected:
        _inspected[key] = stock(**options)
    return _inspected[key]
